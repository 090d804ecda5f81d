import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adml.data.atlas import FILES, atlas
from adml.data.guards import by_name
from adml.data.init import describe
from adml.data.items import read_items
from adml.data.load import load_cohort

N = 40
IDS = [f"NACC{i:06}" for i in range(N)]
ITEMS = read_items(FILES / "nacc_items.csv")


@pytest.fixture
def uds():
    """Two visits each. People 0 to 3 have awkward codes; 4 and 5 are neither cases nor controls."""
    rng = np.random.default_rng(0)
    first = pd.DataFrame({"NACCID": IDS, "NACCADC": np.repeat([186, 289], N // 2), "NACCVNUM": 1})
    first = first.assign(VISITYR=2015, VISITMO=3, VISITDAY=1, NACCUDSD=np.resize([1, 3, 1, 4], N))
    first["NACCALZD"] = np.where(first["NACCUDSD"] == 1, 8, 1)
    ranges = {
        "NACCAGE": (60, 85),
        "SEX": (1, 3),
        "NACCNE4S": (0, 3),
        "NACCMMSE": (15, 31),
        "TRAILA": (20, 90),
    }
    first = first.assign(**{name: rng.integers(*ends, N) for name, ends in ranges.items()})
    first = first.assign(
        HEIGHT=rng.normal(66, 3, N).round(1), CDRSUM=first["NACCUDSD"], BIRTHMO=rng.integers(1, 13, N)
    )
    awkward = ["NACCAGE", "NACCMMSE", "TRAILA", "HEIGHT", "NACCNE4S", "SEX"]
    first.loc[:1, awkward] = [[88, 88, 99, 88.8, 9, 2], [95, -4, 996, -4, 2, 1]]
    first.loc[2, "NACCMMSE"] = 45
    first.loc[4:5, ["NACCUDSD", "NACCALZD"]] = [[2, 1], [4, 0]]
    return pd.concat([first, first.assign(NACCVNUM=2, VISITYR=2016, NACCAGE=first["NACCAGE"] + 1)])


def scans(layout):
    """One scan each, near the first visit; but person 3's is near the second, and person 6's near none."""
    rng = np.random.default_rng(1)
    dates = pd.to_datetime(
        ["2016-01-10" if i == 3 else "2018-01-01" if i == 6 else "2015-04-20" for i in range(N)]
    )
    regions = pd.read_csv(FILES / "dkt62.csv", comment="#")
    if layout == "legacy":
        names = [
            side + name for side in "LR" for name in [*regions["nacc_thickness"], *regions["nacc_volume"]]
        ]
        keys = {
            "MRIYR": dates.year,
            "MRIMO": dates.month,
            "MRIDY": dates.day,
            "NACCMVOL": 1,
            "NACCICV": 1500.0,
        }
        keys["LPARCORT"] = rng.normal(50, 5, N)
    else:
        names = [f"{r.upper()}_{m}" for r in atlas("dkt62").regions.index for m in ("GVOL", "AVGTH", "SAREA")]
        keys = {"SCANDT": dates, "ESTIMATEDTOTALINTRACRANIALVOL": 1500.0}
    return pd.DataFrame(
        {"NACCID": IDS, **keys, **dict(zip(names, rng.uniform(2, 4, (len(names), N)).round(4)))}
    )


def test_missing_codes_are_per_variable(uds, save):
    cohort = load_cohort(str(save(uds)))
    X = cohort.X.set_axis(cohort.ids)
    expected = [[88, np.nan, 99, np.nan, np.nan], [95, np.nan, np.nan, np.nan, 2]]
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
    assert posted.fillna(-1).iloc[0].to_dict() == {"NACCAGE": 88, "NACCMMSE": -1, "SEX": "female"}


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
            assert value != (float(code) in item.missing), (item.name, code)
            assert not (value and re.match("Unknown|Not applicable|Untestable", meaning)), (item.name, code)
