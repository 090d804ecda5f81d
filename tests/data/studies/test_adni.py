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


@pytest.fixture
def raw(save):
    """ADNI4's tables: a screening and a baseline diagnosis each, and one scan and one interview repeated."""
    keys = pd.DataFrame({"PHASE": "ADNI4", "RID": RIDS, "VISCODE": "4_sc", "VISCODE2": "sc"})
    later = keys.assign(VISCODE="4_bl", VISCODE2="bl")
    stages = np.resize([1, 2, 3], N)
    diagnoses = [
        keys.assign(EXAMDATE="2023-06-01", DIAGNOSIS=1),
        later.assign(EXAMDATE="2023-07-15", DIAGNOSIS=stages),
    ]
    people = keys.assign(
        VISDATE="2023-06-01", PTGENDER=np.resize([1, 2], N), PTDOB=[f"01/{1930 + r}" for r in RIDS]
    )
    again = people[:1].assign(VISCODE2="m12", VISDATE="2024-06-01", PTGENDER=-4)
    scans = keys.assign(EXAMDATE="2023-06-09", OVERALLQC="Pass", ST24TA=np.linspace(2, 3, N)[::-1].round(2))
    tables = {
        "APOERES": later.assign(GENOTYPE=np.resize(["3/3", "3/4", "4/4", "2/3"], N)),
        "PTDEMOG": pd.concat([again, people]),
        "UCSFFSX7": pd.concat([scans[:1].assign(OVERALLQC="Partial", ST24TA=1.5), scans]),
        "DXSUM": pd.concat(diagnoses),
    }
    return [save(table, f"{name}.csv") for name, table in tables.items()]


@pytest.mark.parametrize("visits", ["first", "all"])
def test_the_raw_tables_give_one_baseline_row_with_age_sex_and_apoe4(raw, described, visits):
    cohort = described(*raw, visits=visits)
    assert cohort.summary()["classes"] == {"CN": 12, "MCI": 12, "AD": 12}
    expected = {"AGE": [92.5, 91.5, 90.5], "APOE4": [0, 1, 2], "PTGENDER": ["Male", "Female", "Male"]}
    X = cohort.X.set_axis(cohort.ids).loc[["1", "2", "3"]]
    assert X.to_dict("list") == expected | {"ST24TA": [3.0, 2.97, 2.94]}
    assert list(cohort.covariates) == ["age", "sex", "apoe4"]
    assert cohort.read(*raw[:3]).loc["2", ["AGE", "APOE4", "ST24TA"]].tolist() == [91.4, 1, 2.97]
    assert described(*raw[2:]).summary()["rows"] == N


@pytest.mark.parametrize("visits", [["bl", "m12"], ["sc", "4_m12"], ["init", "y1", "uns1"]])
def test_a_side_tables_visits_are_never_its_measures(merge, save, described, visits):
    values = np.random.default_rng(1).uniform(1, 9, (len(visits), N)).round(3)
    rows = [pd.DataFrame({"RID": RIDS, "VISCODE": v, "VALUE": own}) for v, own in zip(visits, values)]
    rows[0]["VISCODE"] = visits[0].replace("init", "bl")
    cohort = described(save(merge, "ADNIMERGE.csv"), save(pd.concat(rows), "nfl.csv"))
    np.testing.assert_array_equal(cohort.X["VALUE"], values[0, cohort.ids.astype(int) - 1])
