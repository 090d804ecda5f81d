import shlex

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from adml.errors import UserError
from tests.support import invoke


def agreeing(study, n_wrong, words):
    """The diagnosis in other words, wrong for this many people of each class."""
    return np.where((study["dx"] == "AD") ^ (study.index < 2 * n_wrong), words[1], words[0])


def test_a_measurement_stops_the_run_from_an_auc_of_095(study, load):
    case = study["dx"] == "AD"
    for shift, stops in [(18.5, False), (22.5, True)]:
        study["marker"] = study.index // 2 + shift * case
        assert (roc_auc_score(case, study["marker"]) >= 0.95) == stops
        if stops:
            with pytest.raises(UserError, match="'marker' gives the label away"):
                load(study)
        strongest = load(study, allow=["marker"] * stops).summary()["strongest"]
        assert strongest == {"column": "marker", "auc": pytest.approx(roc_auc_score(case, study["marker"]))}


@pytest.mark.parametrize(
    ("name", "words", "n_wrong", "stops"),
    [
        ("amyloid", ["neg", "pos"], 3, True),
        ("amyloid", ["neg", "pos"], 5, False),
        ("amyloid status", ["normal", "abnormal"], 5, False),
        ("family history of AD", ["no", "yes"], 5, False),
        ("second opinion", ["biochemical control", "biochemical AD"], 5, True),
        ("ClinicalDiagnosis2", ["a", "b"], 5, True),
        ("AD by PET", ["no", "yes"], 5, True),
        ("AD by PET", ["no", "yes"], 13, False),
    ],
)
def test_a_category_stops_the_run_sooner_if_it_echoes_the_label(study, load, name, words, n_wrong, stops):
    study[name] = agreeing(study, n_wrong, words)
    if stops:
        with pytest.raises(UserError, match=f"'{name}' gives the label away"):
            load(study)
    assert load(study, allow=[name] * stops).strongest["auc"] >= 1 - n_wrong / 30 - 1e-6


def test_all_leaks_are_named_in_a_command_that_pastes(study, save, folder):
    names = [f"leak {i}'s $x" for i in range(12)] + ["a, b"]
    path = save(study.assign(**{name: agreeing(study, 1, "ab") for name in names}))
    stop = invoke("prepare", path, "--label", "dx").stderr
    options = shlex.split(
        next(line for line in stop.splitlines() if line.startswith("exclude")).split("or pass")[1]
    )
    done = invoke("prepare", path, "--label", "dx", *options)
    assert done.exit_code == 0 and "5 features" in done.stderr and "strongest single column is" in done.stderr


def test_a_column_that_gives_one_task_away_stops_that_task(study, load):
    stage = np.arange(60) % 3
    marker = np.where(stage == 1, np.linspace(-1, 3, 60), stage + np.linspace(0, 0.1, 60))
    cohort = load(study.assign(dx=np.array(["CN", "MCI", "AD"])[stage], marker=marker))
    assert len(cohort.for_task("AD-MCI").X) == 40
    with pytest.raises(UserError, match=r"exclude=\['marker'\]"):
        cohort.for_task("AD-CN")


def test_a_studys_allow_list_is_exempt(uds, save, described):
    uds["NACCMMSE"] = np.where(uds["NACCUDSD"] == 1, 29, 18)
    assert described(save(uds)).strongest == {"column": "NACCMMSE", "auc": 1.0}


def test_many_categories_of_noise_are_not_the_strongest_column(study, load):
    study["ward"] = np.random.default_rng(0).permutation([f"{a}{b}" for a in "abcd" for b in "wxyzv"] * 3)
    assert load(study.drop(columns="town")).separations["ward"].auc < 0.65


@pytest.mark.parametrize(("name", "words"), [("dementia_type", ["a", "b"]), ("code", ["G30.1", "F00.1"])])
def test_a_second_diagnosis_that_only_some_cases_have_stops_the_run(study, load, name, words):
    filled = (study["dx"] == "AD") & (study.index < 30)
    with pytest.raises(UserError, match=f"'{name}' gives the label away"):
        load(study.assign(**{name: np.where(filled, np.resize(np.repeat(words, 2), 60), None)}))


def test_a_class_of_one_row_is_no_leak(study, load):
    study.loc[0, ["dx", "sex"]] = "MCI", "other"
    assert load(study).summary()["classes"]["MCI"] == 1
