"""Each format, from raw files through `adml init` to predictions for raw files without their label."""

import io

import numpy as np
import pandas as pd
import pytest

from adml.data.load import load_cohort
from adml.tracking.registry import load
from tests.data.exports import aparc, scans
from tests.support import answer, invoke

MODEL = "models:/cohort-classifier/1"


@pytest.fixture
def through(folder):
    """Returns the cleaned rows by id, after checking that the raw files score exactly as those rows do."""

    def through(files, unlabelled, *options, changes=()):
        assert invoke("init", *files, *options).exit_code == 0
        cohort = load_cohort("cohort.yaml")
        answer("baselines", "cohort.yaml", "--models", "svm", "--folds", 2, "--jobs", 1, *changes)
        uri = MODEL.replace("cohort", cohort.name)
        done = invoke("predict", uri, *unlabelled)
        assert done.exit_code == 0, done.stderr
        printed = pd.read_csv(io.StringIO(done.stdout), dtype={"id": str, "warning": str})
        printed = printed[~printed["warning"].str.contains("lacks")].drop_duplicates("id").set_index("id")
        expected = load(uri).model.predict_proba(cohort.X)
        assert len(np.unique(expected[:, 0])) > len(expected) / 2
        np.testing.assert_allclose(printed.loc[cohort.ids].filter(like="p_"), expected, rtol=0, atol=1e-9)
        return cohort.X.set_axis(cohort.ids)

    return through


@pytest.mark.parametrize("layout", ["legacy", "scan"])
def test_nacc(through, uds, save, layout):
    mri, new = save(scans(layout), "mri.csv"), save(uds.drop(columns=["NACCUDSD", "NACCALZD"]), "new.csv")
    X = through([save(uds), mri], [new, mri], changes=["--set", "preprocessing.combat=true"])
    np.testing.assert_array_equal(
        X.loc["NACC000000", ["NACCAGE", "NACCMMSE", "TRAILA"]].astype(float), [88, np.nan, 99]
    )


def test_adni(through, merge, save):
    X = through([save(merge)], [save(merge[::-1].drop(columns=["DX", "DX_bl"]), "new.csv")])
    np.testing.assert_array_equal(X.ABETA[["1", "2", "3"]], [1700, 200, np.nan])


def test_freesurfer(through, study, save):
    tables = {hemi: aparc(study.subject, hemi, "thickness") for hemi in ("lh", "rh")}
    tables["lh"].loc[0, "lh_entorhinal_thickness"] = 0.0
    regional = [save(table, f"{hemi}.txt", sep="\t") for hemi, table in tables.items()]
    new = save(study.drop(columns="dx"), "new.csv")
    X = through([save(study), *regional], [*regional, new], "--label", "dx", "--id", "subject")
    assert np.isnan(X.lh_entorhinal_thickness["001"])
    assert X.rh_insula_thickness["002"] == tables["rh"].rh_insula_thickness[1]


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("csv", lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252")),
        ("tsv", lambda table, path: table.to_csv(path, index=False, sep="\t", na_rep="n/a")),
        ("xlsx", lambda table, path: table.to_excel(path, index=False, startrow=2)),
        ("parquet", lambda table, path: table.to_parquet(path)),
    ],
)
def test_any_table(through, study, suffix, write):
    write(study, f"study.{suffix}")
    write(study.drop(columns="dx").rename(columns=str.upper), f"new.{suffix}")
    X = through([f"study.{suffix}"], [f"new.{suffix}"], "--label", "dx", "--id", "subject")
    pd.testing.assert_frame_equal(
        X.sort_index(), study.set_index("subject")[X.columns], check_dtype=False, check_names=False
    )
