import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adml.data.building.guards import by_name
from adml.data.building.template import describe
from adml.data.load import load_cohort
from adml.data.studies.atlas import FILES
from adml.data.studies.items import read_items
from tests.data.exports import IDS, scans

N = len(IDS)
ITEMS = read_items(FILES / "nacc_items.csv")


def test_missing_codes_are_per_variable(uds, save):
    cohort = load_cohort(str(save(uds)))
    X = cohort.X.set_axis(cohort.ids)
    expected = [[88, np.nan, 99, np.nan, np.nan], [95, np.nan, 150, np.nan, 2]]
    np.testing.assert_array_equal(
        X.loc[IDS[:2], ["NACCAGE", "NACCMMSE", "TRAILA", "HEIGHT", "NACCNE4S"]], expected
    )
    assert np.isnan(X.loc[IDS[2], "NACCMMSE"])
    assert "Column 'NACCMMSE', row 4 of study.csv: impossible, read as blank." in cohort.notes
    covariates = cohort.covariates.set_axis(cohort.ids).loc[IDS[1]].to_dict()
    assert covariates == {"age": 95, "sex": "male", "apoe4": "carrier", "site": "186"}
    assert cohort.layout.columns == ["HEIGHT", "NACCAGE", "NACCMMSE", "NACCNE4S", "SEX", "TRAILA"]
    assert cohort.layout.parts()["cognition"] == {"TRAILA"}
    assert "clinician" in cohort.left_out["CDRSUM"]
    posted = cohort.recipe.recode(pd.DataFrame([{"naccmmse": 88, "NACCAGE": 88, "NACCSEX": 2}]))
    assert posted.drop(columns="NACCSEX").fillna(-1).iloc[0].to_dict() == {
        "NACCAGE": 88,
        "NACCMMSE": -1,
        "SEX": "female",
    }


def test_cases_are_impaired_by_alzheimers_disease(uds, save, described):
    cohort = described(save(uds))
    assert cohort.summary()["classes"] == {"CN": 19, "AD": 19}
    assert list(cohort.dropped.values()) == [2, 2, 38]
    stages = described(save(uds), diagnosis="stages", visits="all", allow=["BIRTHMO"])
    assert stages.summary()["classes"] == {"CN": 38, "MCI": 18, "AD": 20}
    assert stages.summary()["subjects"] == 38
    assert stages.layout.parts()["other"] == {"BIRTHMO"}


@pytest.mark.parametrize(
    ("layout", "thickness", "volume", "icv"),
    [
        ("legacy", "LENTM", "LENT", "NACCICV"),
        ("scan", "LH_ENTORHINAL_AVGTH", "LH_ENTORHINAL_GVOL", "ESTIMATEDTOTALINTRACRANIALVOL"),
    ],
)
def test_a_scan_joins_its_nearest_visit(
    uds, save, tmp_path, assert_read_again, layout, thickness, volume, icv
):
    uds = uds.replace({"NACCMMSE": {45: 25}})
    mri = scans(layout)
    mri.loc[0, thickness] = 8.8888 if layout == "legacy" else 0
    files = [save(mri, "mri.csv"), save(uds.rename(columns={"SEX": "NACCSEX"}), "uds.csv")]
    (tmp_path / "cohort.yaml").write_text(describe(files, folder=tmp_path))
    cohort = load_cohort(str(tmp_path / "cohort.yaml"))
    X = cohort.X.set_axis(cohort.ids)
    assert set(IDS) - set(X.index) == set(IDS[4:7])
    assert X.loc[IDS[3], "NACCAGE"] == uds["NACCAGE"].iloc[3] + 1
    assert np.isnan(X.loc[IDS[0], thickness])
    assert X.loc[IDS[1], f"{volume}_over_{icv}"] == mri.loc[1, volume] / 1500
    brain, clinical = cohort.layout.modalities
    assert (brain.atlas, len(brain.columns), len(brain.edges), len(clinical.nodes)) == ("dkt62", 124, 160, 6)
    assert brain.nodes["lh_entorhinal"] == [thickness, f"{volume}_over_{icv}"]
    assert_read_again(cohort, [files[0], save(uds.drop(columns=["NACCUDSD", "NACCALZD"]), "new.csv")])


def test_the_allow_list_holds_no_giveaway():
    assert len(ITEMS) == 171
    assert by_name([item.name for item in ITEMS.values()], "nacc") == {}


def test_every_code_in_the_dictionary_is_a_value_or_missing():
    path = Path(os.environ.get("ADML_DATA", "")) / "nacc/nacc_uds3_rdd.csv"
    if not path.is_file():
        pytest.skip("ADML_DATA does not hold NACC's data dictionary")
    codes = pd.read_csv(path).drop_duplicates("variable").set_index("variable")["codes"].fillna("")
    for item in (item for item in ITEMS.values() if item.name != "NACCNE4S"):
        for code, meaning in re.findall(r"(?:^|\| )([\d.]+)=([^|]*)", codes[item.name]):
            value = (
                code in item.categories if item.categories else item.valid[0] <= float(code) <= item.valid[1]
            )
            assert value + (float(code) in item.missing) + (code in item.recode) == 1, (item.name, code)
            assert not (value and re.match("Unknown|Not applicable|Untestable", meaning)), (item.name, code)


def test_alzheimers_disease_that_does_not_contribute_is_no_case(uds, save, described):
    uds["NACCALZP"] = np.where(uds["NACCUDSD"] == 1, 8, np.resize([1, 1, 2, 2, 3, 3, 3, 3], len(uds)))
    expected = uds[uds["NACCUDSD"].isin([3, 4]) & uds["NACCALZP"].isin([1, 2])]["NACCID"]
    for table in (uds, uds.drop(columns="NACCALZD")):
        cohort = described(save(table))
        assert set(cohort.ids[cohort.y == "AD"]) == set(expected) and len(set(expected)) == 10


def test_no_symptom_is_zero_and_too_impaired_is_the_worst_score(uds, save, described):
    severities = [item.name for item in ITEMS.values() if item.name.endswith("SEV")]
    typed = dict.fromkeys(severities, (8, 2, 9)) | {"TRAILB": (996, 80, 995), "ANIMALS": (96, 20, 98)}
    cohort = described(
        save(uds.assign(**{c: np.resize([*own, own[1]], len(uds)) for c, own in typed.items()}))
    )
    expected = [[0] * 12 + [300, 0], [2] * 12 + [80, 20], [np.nan] * 14]
    np.testing.assert_array_equal(cohort.X.set_axis(cohort.ids).loc[IDS[:3], list(typed)], expected)
    np.testing.assert_array_equal(cohort.recipe.recode(pd.DataFrame(typed))[list(typed)], expected)


def test_uds_4s_variables_replace_their_forerunners(uds, save, described):
    new = {"NACCHISP": [0, 1, 9], "NACCLANG": [3, 4, 5], "SMOKYRS": [777, 10, 0], "NACCNIHR": [7, 1, 99]}
    table = uds.assign(**{c: np.resize([*own, own[0]], len(uds)) for c, own in new.items()})
    for export in (table, table.assign(HISPANIC=-4, PRIMLANG=-4)):
        cohort = described(save(export))
        X = cohort.X.set_axis(cohort.ids).loc[IDS[:3], ["HISPANIC", "PRIMLANG", "SMOKYRS", "NACCNIHR"]]
        assert X.astype(object).fillna("blank").to_numpy().tolist() == [
            [0, "chinese", "blank", "middle_eastern"],
            [1, "russian", 10, "white"],
            ["blank", "japanese", 0, "blank"],
        ]
    (absent,) = (note for note in cohort.notes if "absent" in note)
    assert absent.startswith("161 items") and "LOGIMEM" in absent and "HISPANIC" not in absent
    assert not any("SMOKYRS" in note for note in cohort.notes)
