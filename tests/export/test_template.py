"""Whatever files a model was trained on, its filled-in template gives the answers that those files give."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import adml
from adml.models import state
from adml.stages.export.card import CARD, TEMPLATE
from adml.tracking.packaging import DATA
from tests.data import exports
from tests.support import CLASSES, answer, subjects

MODEL = "models:/cohort-classifier/1"
COMBAT = ["--set", "preprocessing.combat=true"]


def people():
    X, y = subjects(60, signal=0.7)
    return X.assign(who=[f"SECRET{i:04}" for i in range(60)], dx=CLASSES[2 * y])


def exported(tables, /, *options, **settings):
    """Train on the tables, by their files' names, and export to `out`. Returns the template's header."""
    for name, table in tables.items():
        table.to_csv(name, index=False, sep="\t" if name.endswith(".txt") else ",")
    Path("cohort.yaml").write_text(yaml.safe_dump({"name": "cohort", "tables": list(tables)} | settings))
    quick = ["--folds", 2, "--jobs", 1, "--set", "bagging.splits=1"]
    answer("baselines", "cohort.yaml", "--models", "logistic", *quick, *options)
    template = pd.read_csv(adml.export(MODEL, "out") / TEMPLATE)
    assert template.empty
    return list(template)


def assert_filling_in_works(values, files):
    """`values` has the template's columns, for subjects whose first row in `files` is the same."""
    header = Path("out", TEMPLATE).read_bytes()
    rows = values[list(pd.read_csv(Path("out", TEMPLATE)))].to_csv(index=False, header=False)
    Path("filled.csv").write_bytes(header + rows.encode())
    found = adml.load("out").predict("filled.csv").set_index("id").p_AD
    expected = adml.load(MODEL).predict(*files).drop_duplicates("id").set_index("id").p_AD
    assert found.nunique() == len(values)
    np.testing.assert_allclose(found, expected[found.index], atol=1e-9)


def test_joined_files_a_long_table_and_combat(folder):
    wide = people().assign(centre=["Ulm", "Lund", "Lund", "Ulm"] * 15)
    long = wide.melt("who", ["r0", "r1", "r2"], "analyte", "value")
    tables = {"clinic.csv": wide[["who", "dx", "centre", "age", "sex", "mmse"]], "labs.csv": long}
    header = exported(tables, *COMBAT, "--set", "drop=[age, sex]", id="who", label="dx", site="centre")
    assert header[0] == "who" and set(header[1:]) == {"mmse", "r0", "r1", "r2", "centre", "age", "sex"}
    assert "| centre | the site, one of: 'lund', 'ulm' |" in Path("out", CARD).read_text()
    assert_filling_in_works(wide[:5], tables)


def test_awkward_and_renamed_headers(folder):
    raw = people().rename(columns={"r0": "=r0", "r1": "-Δ, r1", "r2": "a|b", "who": "@who"})
    raw["mmse"] = raw["mmse"].fillna(99)
    entry = {"file": "clinic.csv", "rename": {"r3": "r4", "r4": "tau"}}
    header = exported({"clinic.csv": raw}, tables=[entry], id="@who", label="dx", missing={"mmse": [99]})
    assert {"'@who", "'=r0", "'-Δ, r1", "r3", "tau"} <= set(header)
    card = Path("out", CARD).read_text("utf-8")
    assert "| a\\|b | a number" in card and "read as blank: 99 |" in card
    guarded = {name: f"'{name}" for name in ("@who", "=r0", "-Δ, r1")}
    assert_filling_in_works(raw[:5].rename(columns=guarded | {"r4": "tau"}), ["clinic.csv"])


def test_a_table_without_ids_has_none_in_its_template(folder):
    raw = people().drop(columns="who")
    assert exported({"clinic.csv": raw}, label="dx") == sorted(raw.columns.drop("dx"))
    assert_filling_in_works(raw[:5], ["clinic.csv"])


def test_samples_with_derived_columns_can_be_scored(folder):
    clinic = people()[["who", "dx", "age"]]
    exported(
        {"clinic.csv": clinic, "lh.txt": exports.aparc(clinic.who, "lh", "volume")}, id="who", label="dx"
    )
    answer("synthesize", "cohort.yaml", "--folds", 2, "--jobs", 1, "--set", "bagging.splits=1")
    rows = adml.load("models:/cohort-generator/1").sample(50)
    assert "lh_insula_volume_over_eTIV" in rows and adml.load(MODEL).predict(rows).p_AD.notna().all()


def test_freesurfer_has_the_sources_of_derived_columns_and_no_ids(folder):
    clinic = people()[["who", "dx", "age"]]
    volumes = exports.aparc(clinic.who, "lh", "volume")
    corner = volumes.columns[0]
    tables = {"clinic.csv": clinic, "lh.txt": volumes.set_index(corner).T.reset_index(names=corner)}
    header = exported(tables, id="who", label="dx")
    assert "lh_insula_volume_over_eTIV" in adml.load("out").columns
    assert {"lh_insula_volume", "eTIV"} <= set(header) and not any("_over_" in name for name in header)
    assert_filling_in_works(clinic.join(volumes)[:5], tables)
    assert "SECRET" not in adml.load(MODEL).served.stored["recipe"]

    # A model from when a transposed table's header was kept as it stood.
    stored = state.loads(Path("out", DATA).read_bytes())
    recipe = json.loads(stored["recipe"])
    recipe["source"]["tables"][1]["columns"] = [corner, *clinic.who]
    Path("out", DATA).write_bytes(state.dumps(stored | {"recipe": json.dumps(recipe)}))
    assert b"SECRET" not in (adml.export("out", "again") / DATA).read_bytes()
    pd.testing.assert_frame_equal(adml.load("again").predict(*tables), adml.load(MODEL).predict(*tables))


def test_nacc(folder):
    tables = {"uds.csv": exports.nacc_uds(), "mri.csv": exports.scans("legacy")}
    header = exported(tables, *COMBAT)
    assert header[0] == "NACCID" and {"NACCADC", "NACCICV"} <= set(header) and "NACCUDSD" not in header
    assert_filling_in_works(tables["uds.csv"].merge(tables["mri.csv"])[:3], tables)


def test_adni(folder):
    merge = exports.adnimerge()
    header = exported({"merge.csv": merge}, visits="all")
    assert header[0] == "RID" and {"AGE", "Years_bl"} <= set(header) and "DX" not in header
    assert_filling_in_works(merge[:5], ["merge.csv"])
