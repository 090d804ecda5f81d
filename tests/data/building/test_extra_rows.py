"""Who is scored, and who only helps to train."""

import numpy as np
import pandas as pd
import pytest
import yaml

from adml.data.load import load_cohort
from tests.support import REGIONS, subjects


def write(folder, clinic, mri, **settings):
    clinic.to_csv(folder / "clinic.csv", index=False)
    mri.to_csv(folder / "mri.csv", index=False)
    spec = {"tables": ["clinic.csv", "mri.csv"], "id": "id", "label": "dx"} | settings
    (folder / "cohort.yaml").write_text(yaml.safe_dump(spec))
    return load_cohort(folder / "cohort.yaml")


@pytest.fixture
def tables():
    """0-59 have both tables, 60-99 the clinic's alone, 100-109 a scan alone, and 110-119 no label."""
    X, y = subjects(signal=0.7)
    X = X.assign(id=[f"P{i}" for i in range(120)], dx=np.array(["CN", "AD"])[y])
    X.loc[110:, "dx"] = ["pending", None] * 5
    X["weight"] = (
        np.random.default_rng(0).normal(75, 9, 120).round(2)
    )  # so that nobody equals another by chance
    return X.drop(columns=REGIONS).drop(range(100, 110)), X[["id", *REGIONS]].drop(range(60, 100))


def by_id(cohort):
    return cohort.extra.X.assign(dx=cohort.extra.y).set_axis(cohort.extra.ids)


def test_the_scored_subjects_are_those_of_the_plain_join_and_the_rest_are_counted(tables, tmp_path):
    cohort = write(tmp_path, *tables)
    assert cohort.digest == write(tmp_path, *(table.loc[:59] for table in tables)).digest
    assert cohort.summary()["extra"] == {"lacking_a_table": 40, "lacking_a_label": 20}
    extra, clinic = by_id(cohort), tables[0].set_index("id")
    assert extra.loc["P60", ["age", "sex", "dx"]].tolist() == clinic.loc["P60", ["age", "sex", "dx"]].tolist()
    assert extra.loc["P60", REGIONS].isna().all() and extra.loc["P100", "r0"] == tables[1].loc[100, "r0"]
    assert not {*cohort.extra.groups} & {*cohort.groups} and len({*cohort.extra.groups}) == 60
    shuffled = write(tmp_path, *(table.sample(frac=1, random_state=0) for table in tables))
    pd.testing.assert_frame_equal(by_id(shuffled), extra)


def test_they_pass_the_same_filters_and_their_oddities_stop_nothing(tables, tmp_path):
    clinic = tables[0].astype({"mmse": object}).assign(score=lambda rows: rows["age"] % 7 + 0.5)
    clinic.loc[60:64, "age"] = [80, 80, 80, 80, 61]
    clinic.loc[60, "mmse"], clinic.loc[61, "score"] = "refused to come", 999
    clinic.loc[62, "dx"], clinic.loc[63, "dx"] = "FTD", "ad"
    extra = by_id(cohort := write(tmp_path, clinic, tables[1], include={"age": {"min": 62}}))
    assert any("their label: 'FTD'" in note for note in cohort.notes)
    assert np.isnan([extra.loc["P60", "mmse"], extra.loc["P61", "score"]]).all()
    assert extra.loc["P63", "dx"] == "AD" and not {"P62", "P64", "P100"} & {*extra.index}


@pytest.mark.parametrize(("visits", "expected"), [("all", 60 + 2 * 40), ("first", 40)])
def test_other_visits_keep_their_person_s_code_or_stay_out(tables, tmp_path, visits, expected):
    clinic = tables[0].loc[:99]
    clinic = pd.concat([clinic.assign(visit=2, age=clinic["age"] + 1), clinic.assign(visit=1)])
    cohort = write(tmp_path, clinic, tables[1].loc[:59].assign(visit=1), visits=visits)
    extra, code = cohort.extra, dict(zip(cohort.ids, cohort.groups))
    assert len(extra) == expected
    assert all(code.get(name, group) == group for name, group in zip(extra.ids, extra.groups))
    assert by_id(cohort).loc[["P70"], "age"].min() == tables[0].loc[70, "age"]


def test_coarse_records_that_are_equal_by_chance_do_train(tables, tmp_path):
    clinic = tables[0].drop(columns=["weight", "age"])
    assert write(tmp_path, clinic, tables[1]).extra.counts()["lacking_a_table"] == 40


def test_a_task_keeps_its_own_classes_and_a_copy_of_a_scored_row_stays_out(tables, tmp_path):
    clinic, mri = (pd.concat([table, table.loc[[0]].assign(id="copy")]) for table in tables)
    clinic.loc[clinic["id"] == "copy", "dx"] = None
    clinic.loc[clinic.index.isin(range(1, 100, 4)), "dx"] = "MCI"
    cohort = write(tmp_path, clinic, mri)
    assert "copy" not in cohort.extra.ids and set(cohort.extra.y) == {"CN", "MCI", "AD", None}
    task = cohort.for_task("AD-CN")
    assert set(task.extra.y) == {"CN", "AD", None} and not {*task.extra.groups} & {*task.groups}


@pytest.mark.parametrize("modalities", [{}, {"all": {"columns": ["*"]}}])
def test_a_scored_subject_s_record_under_another_id_does_not_train(tables, tmp_path, modalities):
    clinic = tables[0].assign(tau=np.random.default_rng(0).normal(size=110).round(4))
    clinic = pd.concat([clinic, clinic.loc[:29].assign(id=lambda rows: "again " + rows["id"])])
    cohort = write(tmp_path, clinic, tables[1], modalities=modalities)
    assert cohort.extra.counts()["lacking_a_table"] == 40 and not any(
        "again" in name for name in cohort.extra.ids
    )
    assert any(note.startswith("30 unscored rows do not train") for note in cohort.notes)
