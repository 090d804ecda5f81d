"""What a user sees in stock MLflow, from the address that `adml ui` prints."""

import json
import re
from pathlib import Path

import pytest

from tests.browser import browser_page
from tests.support import QUICK_FUSION, QUICK_PIPELINE, finish, server, wait_until, write_study

pytestmark = pytest.mark.integration
MODELS = {"graph_fusion": QUICK_FUSION, "logistic": {}, "majority": {}}


def rows(page):
    """The run table's cells, by column, from the top."""
    page.locator(".ag-row [col-id] a").first.wait_for()
    cells = page.locator(".ag-row [col-id]").evaluate_all(
        "cells => cells.map(c => [+c.parentNode.getAttribute('row-index'), c.getAttribute('col-id'), "
        "c.innerText])"
    )
    table = {}
    for index, column, text in cells:
        table.setdefault(index, {})[re.sub(r"\w+\.|`", "", column)] = text.strip().rpartition("\n")[
            2
        ]  # after any colour's code
    return [table[index] for index in sorted(table)]


def follow(page, link):
    with page.expect_popup() as opened:
        page.get_by_role("link", name=link).click()
    return opened.value


def check_models(page, scores):
    table = rows(page)
    assert {row["Run Name"]: float(row["auc"]) for row in table} == pytest.approx(scores)
    assert [scores[row["Run Name"]] for row in table] == pytest.approx(sorted(scores.values(), reverse=True))
    assert [row["Run Name"] for row in table if "★" in row["champion"]] == ["graph_fusion"]


def check_chart(page, scores):
    page.locator("label:has(input[value=CHART])").click()
    card = page.get_by_test_id("experiment-view-compare-runs-card").first
    card.locator(".bartext").first.wait_for()
    assert card.inner_text().startswith("auc")
    assert sorted(card.locator(".bartext").all_text_contents()) == sorted(f"{s:.2f}" for s in scores.values())
    colours = card.locator(".point path").evaluate_all("bars => bars.map(bar => bar.style.fill)")
    assert len(set(colours)) == len(scores)


def check_card(page, home):
    page.goto(f"{home}/#/models/clinic-classifier")
    card = follow(page, re.compile(r"version \d, graph_fusion, AUC \d\.\d{3}$"))
    for kind in ("generator", "encoder"):
        follow(card, f"models:/clinic-{kind}/1").get_by_text(f"graph_fusion ({kind}).").wait_for()
    follow(card, "scores, curves and settings").get_by_text("Measured on 2 test folds").wait_for()
    return follow(card, "open the report")


def check_report(page):
    report = page.frame_locator("iframe.mlflow-html-iframe")
    report.get_by_text("The champion is graph_fusion").wait_for()
    frame = page.locator("iframe.mlflow-html-iframe").bounding_box()
    for title in ("Methods", "Model against model"):
        report.locator("nav").get_by_role("link", name=title).click()
        contents, heading = report.locator("nav"), report.get_by_role("heading", name=title, exact=True)
        assert frame["y"] - 1 <= contents.bounding_box()["y"] < heading.bounding_box()["y"] < frame["y"] + 150
    report.get_by_role("link", name="tables/all_pairs.csv").first.click()
    assert report.locator("dialog pre").inner_text().startswith("Model,Against,")


def test_a_user_compares_models_and_follows_the_champion_to_its_report(tmp_path):
    other = write_study(tmp_path, "other", seed=1)
    finish(tmp_path, "adml", "baselines", *other, "--models", "boosting")
    study = write_study(tmp_path, pipeline=QUICK_PIPELINE | {"models": MODELS}, signal=0.6)
    finish(
        tmp_path, "adml", "baselines", *study, "--models", "svm", "--folds", 3
    )  # scores that do not compare
    scores = {
        k: v["auc"]
        for k, v in json.loads(finish(tmp_path, "adml", "run", *study, "--json"))["models"].items()
    }
    tuned = json.loads(
        finish(tmp_path, "adml", "tune", *study, "--models", "early_fusion", "--trials", 3, "--json")
    )
    scores["early_fusion_tuned"] = tuned["models"]["early_fusion_tuned"]["auc"]

    with server(tmp_path, "adml", "ui", "--no-browser", health="health") as home, browser_page(home) as page:
        wait_until(printed := lambda: re.search(r"^http\S+$", Path(tmp_path, "server.log").read_text(), re.M))
        page.goto(address := printed()[0])
        page.get_by_role("button", name="Close").last.click()  # the assistant's panel, which opens once
        check_models(page, scores)
        check_chart(page, scores)

        page.goto("about:blank")
        page.goto(address.replace("adml-models", "adml-studies"))
        studies = tuned["studies"]["early_fusion_tuned"]
        assert {row["Run Name"]: int(row["chosen_trial"]) for row in rows(page)} == {
            f"study · early_fusion · {each['fold']}": each["chosen_trial"] for each in studies
        }
        check_report(check_card(page, home))
