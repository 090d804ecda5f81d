"""The built-in cohorts."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from adml.data.atlas import FILES, atlas
from adml.data.cohort import Cohort
from adml.data.layout import Layout, Modality
from adml.data.recipe import Recipe
from adml.data.simulated import adni_like, nacc_like

BUILT_IN = ("csf", "oasis1", "oasis1-3class", "darwin", "simulated-nacc", "simulated-adni")


def _clinical(domains):
    return Modality("clinical", {c: [c] for own in domains.values() for c in own}, domains=domains)


def built_in(name: str) -> Cohort:
    root = Path(os.environ.get("ADML_DATA", ""))
    if name == "csf":
        X = pd.read_csv(FILES / "csf.csv.gz")
        y, classes = X.pop("Class"), ("Control", "Impaired")
        clinical = _clinical({"demographics": ["age", "male"], "apoe": ["Genotype"]})
        layout = Layout([Modality("assays", {c: [c] for c in X if c not in clinical.nodes}), clinical])
        cov = pd.DataFrame({"age": 1 / (1 - X["age"]), "sex": X["male"].map({0: "female", 1: "male"})})
        cov["apoe4"] = np.where(X["Genotype"].str.contains("4"), "carrier", "non-carrier")
    elif name == "darwin":
        X = pd.read_csv(root / "darwin/DARWIN.csv")
        y, classes, cov = X["class"], ("H", "P"), X[[]]
        nodes = {f"task{t + 1}": list(X.columns[1 + 18 * t : 19 + 18 * t]) for t in range(25)}
        layout = Layout([Modality("handwriting", nodes)])
    elif name.startswith("oasis1"):
        t = pd.read_csv(root / "oasis1/antsThickness.csv")
        t["Subject"] = t["Subject"].str[:13]
        X = pd.read_csv(root / "oasis1/oasis.csv").merge(t).query("Age >= 60").dropna(subset="CDR")
        classes = ("CDR0", "CDR0.5", "CDR1plus") if "3" in name else ("Control", "Impaired")
        y = np.array(classes)[np.minimum(2 * X["CDR"], len(classes) - 1).astype(int)]
        nodes = {c[0] + "h_" + "".join(c.split(".")[1:]): [c] for c in t.columns[1:]}
        clinical = _clinical(
            {"demographics": ["Age", "Gender", "Educ", "SES"], "mmse": ["MMSE"], "volumes": ["eTIV", "nWBV"]}
        )
        layout = Layout([Modality("mri", nodes, atlas("dkt62").edges, atlas="dkt62"), clinical])
        cov = pd.DataFrame({"age": X["Age"] * 1.0, "sex": X["Gender"].map({"F": "female", "M": "male"})})
    else:
        X, y, layout = nacc_like() if name == "simulated-nacc" else adni_like()
        classes = tuple(c for c in ("CN", "MCI", "AD") if c in y)
        cov = X[["age", "sex", "site"]].assign(
            apoe4=X["apoe4"].map({0: "non-carrier", 1: "carrier", 2: "carrier"})
        )
    X = X[layout.columns + ([layout.site] if layout.site else [])]
    X = X.astype(dict.fromkeys(X.select_dtypes("integer"), float))
    rows = np.arange(len(X))
    return Cohort(
        name,
        X,
        np.asarray(y, dtype=str),
        classes,
        rows,
        (rows + 1).astype(str),
        layout,
        cov,
        Recipe.of(X),
        simulated=name.startswith("simulated"),
    ).canonical()
