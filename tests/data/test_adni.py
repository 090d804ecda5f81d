import numpy as np
import pandas as pd
import pytest

from adml.data.load import load_cohort
from adml.errors import UserError
from tests.data.exports import RIDS

N = len(RIDS)


def test_adnimerge_gives_baseline_diagnoses_without_the_scores_behind_them(merge, save, assert_read_again):
    cohort = load_cohort(str(save(merge)))
    first = [cohort.ids.tolist().index(str(rid)) for rid in range(1, 7)]
    assert cohort.y[first].tolist() == ["CN", "MCI", "AD"] * 2
    assert cohort.classes == ("CN", "MCI", "AD")
    np.testing.assert_array_equal(cohort.X["ABETA"][first[:3]], [1700, 200, np.nan])
    assert cohort.layout.columns == ["ABETA", "AGE", "PTGENDER"]
    assert {"MMSE", "MOCA", "CDRSB", "LDELTOTAL_BL", "DX_bl"} <= set(cohort.left_out)
    assert cohort.dropped == {"no label": 30, "later visit of the same person": 6}
    assert_read_again(cohort, [save(merge.drop(columns=["DX", "DX_bl"]))])


def test_scores_are_opt_in_and_age_follows_the_visit(merge, save, described):
    cohort = described(save(merge), allow=["mmse", "cognition"], visits="all")
    assert (cohort.layout.parts()["mmse"], cohort.layout.parts()["cognition"]) == ({"MMSE"}, {"MOCA"})
    age = merge["AGE"].iloc[0]
    assert sorted(cohort.covariates["age"][cohort.ids == "1"]) == [age, age + 2]


@pytest.mark.parametrize(
    ("column", "codes"), [("DXCHANGE", [7, 4, 5]), ("DIAGNOSIS", [1, 2, 3]), ("DX_bl", None)]
)
def test_every_diagnosis_column_gives_the_same_cohort(merge, save, column, codes):
    merge = merge[N:]
    expected = load_cohort(str(save(merge))).digest
    other = merge.drop(columns="DX").assign(**{column: np.resize(codes, N)} if codes else {})
    assert load_cohort(str(save(other))).digest == expected


def test_an_unknown_diagnosis_is_named(merge, save):
    with pytest.raises(UserError, match=r"'FTD' in column 'DX', row 38"):
        load_cohort(str(save(merge.replace({"DX": {"CN": "FTD"}}))))


@pytest.mark.parametrize(
    "keys",
    [
        {"RID": RIDS, "VISCODE": "v02", "VISCODE2": "scmri"},
        {"RID": [f"{rid:04}" for rid in RIDS], "EXAMDATE": "12/20/2009"},
        {"PTID": [f"011_S_{rid:04}" for rid in RIDS]},
    ],
)
def test_a_region_table_joins_by_visit_date_or_baseline(merge, save, described, assert_read_again, keys):
    values = np.random.default_rng(1).uniform(1, 9, (N, 116)).round(3)
    aal = pd.concat([pd.DataFrame(keys), pd.DataFrame(values).add_prefix("aal")], axis=1)
    files = [save(aal, "aal.csv"), save(merge[::-1], "ADNIMERGE.csv")]
    cohort = described(*files)
    np.testing.assert_array_equal(cohort.X["aal7"], values[cohort.ids.astype(int) - 1, 7])
    assert cohort.summary()["classes"] == {"CN": 12, "MCI": 12, "AD": 12}
    assert [(m.name, len(m.nodes)) for m in cohort.layout.modalities] == [("aal", 116), ("clinical", 3)]
    assert_read_again(cohort, files)


def test_ucsf_measures_of_one_region_share_a_node(merge, save, described):
    names = ["ST24TA", "ST24CV", "ST24TS", "ST83TA", "ST83CV", "ST29SV", "IMAGEUID"]
    ucsf = pd.DataFrame(np.random.default_rng(1).uniform(1, 9, (N, 7)), columns=names)
    ucsf = ucsf.assign(RID=RIDS, VISCODE="sc", OVERALLQC=["Fail"] + ["Pass"] * (N - 1))
    cohort = described(save(merge), save(ucsf, "UCSFFSX7.csv"))
    assert cohort.layout.modalities[0].nodes == {"ST24": ["ST24CV", "ST24TA"], "ST83": ["ST83CV", "ST83TA"]}
    assert cohort.layout.parts()["brain"] == {"ST29SV"}
    assert "1" not in cohort.ids


def test_dates_that_read_two_ways_are_refused(merge, save, described):
    scans = pd.DataFrame({"RID": RIDS, "EXAMDATE": "01/02/2010", "volume": RIDS / 3})
    with pytest.raises(UserError, match="which part is the day"):
        described(save(merge), save(scans, "scans.csv"))
