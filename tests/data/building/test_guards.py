import numpy as np
import pandas as pd
import pytest

from adml.errors import UserError
from adml.models.preprocessing.preprocessor import Preprocessing, Preprocessor

FEATURES = ["age", "ratio", "sex", "tau", "town"]


def test_ids_counters_dates_diagnoses_and_empty_columns_are_left_out(study, load):
    extra = {
        "n": np.arange(60),
        "code": [f"K{i * 7}" for i in range(60)],
        "seen": pd.date_range("2020-01-01", periods=60),
        "CDRSUM": np.arange(60) % 2,
        "empty": np.nan,
        "same": 1,
    }
    cohort = load(study.assign(**extra))
    assert cohort.layout.columns == FEATURES
    assert set(cohort.left_out) == set(extra)
    assert "clinician" in cohort.left_out["CDRSUM"]


def test_ordinary_names_that_resemble_ids_or_nacc_items_stay(study, load):
    names = ["amyloid", "thyroid", "memory", "cort", "NPTX2"]
    noise = np.random.default_rng(0).normal(size=(5, 60))
    assert load(study.assign(**dict(zip(names, noise)))).left_out == {}


@pytest.mark.parametrize("name", ["subject", "code"])
def test_a_repeating_id_must_be_named(study, load, name):
    study = study.drop(columns="subject").assign(**{name: [f"P{i % 30}" for i in range(60)]})
    with pytest.raises(UserError, match=f"id: {name}"):
        load(study)
    assert load(study, id=name).summary()["subjects"] == 30
    assert load(study, exclude=[name]).summary()["subjects"] == 60


@pytest.mark.parametrize("leak", ["copy", "word", "measure", "blank", "patchy"])
def test_a_column_that_gives_the_label_away_stops_the_run(study, load, leak):
    case, noise = (study["dx"] == "AD").to_numpy(), np.random.default_rng(0).normal(size=60)
    study["giveaway"] = {
        "copy": case ^ (np.arange(60) == 0),
        "word": np.where(case, "donepezil", "placebo"),
        "measure": noise - 8 * case,
        "blank": np.where(case, noise, np.nan),
        "patchy": np.where(noise > 0.3, np.nan, case),
    }[leak]
    with pytest.raises(UserError, match=r"exclude: \[giveaway"):
        load(study)
    assert load(study, exclude=["GIVEAWAY"]).layout.columns == FEATURES
    assert "giveaway" in load(study, allow=["giveaway"]).X


def test_chance_separation_in_a_wide_small_table_is_no_leak(load):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(14, 400))).add_prefix("gene")
    noise.loc[:2, "gene0"] += 9
    assert load(noise.assign(dx=["AD"] * 3 + ["CN"] * 11)).summary()["features"] == 400


def test_identical_rows_are_one_subject(study, load):
    cohort = load(pd.concat([study, study[:10].assign(subject=list("abcdefghij"))]))
    assert (cohort.summary()["subjects"], cohort.summary()["rows"]) == (60, 70)


@pytest.mark.parametrize("value", [1e300, "see Mrs Smith", "inf"])
def test_one_bad_cell_is_blanked_and_named_without_its_value(study, load, value):
    study = study.astype({"tau": object})
    study.loc[4, "tau"] = value
    cohort = load(study)
    assert cohort.X["tau"].dtype == float
    assert cohort.ids[cohort.X["tau"].isna()].tolist() == ["005"]
    assert any("'tau', row 6 of study.csv" in note for note in cohort.notes)
    assert "smith" not in (str(cohort.notes) + cohort.recipe.to_json()).lower()


def test_a_far_value_is_named_but_blanked_by_each_fit_from_its_own_rows(study, load):
    study.loc[4, "tau"] = 1e15
    cohort = load(study)
    assert cohort.X["tau"].max() == 1e15 and any("'tau', row 6 of study.csv" in note for note in cohort.notes)
    table = Preprocessor.fit(cohort.X[cohort.ids != "005"], cohort.layout, Preprocessing())
    assert cohort.ids[np.isnan(table.encode(cohort.X)[:, table.columns.index("tau")])].tolist() == ["005"]
    assert cohort.recipe.possible == {"age": (1, 120)}
    allowed = load(study, allow=["tau"])
    assert np.nanmax(Preprocessor.fit(allowed.X, allowed.layout, Preprocessing()).encode(allowed.X)) == 1e15


def test_a_column_of_numbers_and_many_words_is_refused(study, load):
    study["tau"] = [f"{value} or so {i}!" if i % 4 == 0 else value for i, value in enumerate(study["tau"])]
    with pytest.raises(UserError, match=r"'tau' mixes numbers.*row 2"):
        load(study)


def test_repeated_people_are_noticed_under_any_name(load):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"projid": rng.choice(10**6, 80), "dx": ["CN", "AD"] * 40})
    visits = people.loc[people.index.repeat(4)].assign(
        age=rng.integers(60, 90, 320), tau=rng.normal(size=320)
    )
    with pytest.raises(UserError, match="id: projid"):
        load(visits)
    assert load(visits, id="projid").summary()["subjects"] == 80
    with pytest.raises(UserError, match="'visit' numbers visits"):
        load(visits.drop(columns="projid").assign(visit=[1, 2, 3, 4] * 80))
