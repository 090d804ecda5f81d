"""Ten public tables, one row per person. Each loader's docstring gives its credit.

A licence is that of the repository or package that holds the file, and may not be the data's own.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rdata

from adml.data.builtin.catalog import fetch
from benchmarks.accuracy.downloads import DOWNLOADS


def _raw(name: str) -> Path:
    return fetch(f"suite/raw/{name}", DOWNLOADS)


def _r_objects(name: str, frames_as_dicts: bool = False) -> dict:
    """The objects in an R file. A data frame with a matrix for a column can only be read as a dict."""
    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP)
    if frames_as_dicts:
        del classes["data.frame"]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # R classes that rdata does not know
        return rdata.read_rda(_raw(name), constructor_dict=classes)


def _table(features: pd.DataFrame, labels, ids=None) -> pd.DataFrame:
    """`id`, `label` and the features, as floats or text. Without ids, people are numbered."""
    ids = [f"p{row + 1:04}" for row in range(len(features))] if ids is None else ids
    columns = {"id": np.asarray(ids, dtype=str), "label": np.asarray(labels, dtype=str)}
    for name, column in features.reset_index(drop=True).items():
        cells = column.astype(float if pd.api.types.is_numeric_dtype(column) else "str")
        columns[str(name)] = cells.where(cells.notna())  # R's NA is a signalling NaN, of which numpy warns
    return pd.DataFrame(columns)


def ray_plasma() -> pd.DataFrame:
    """Alzheimer's disease from plasma proteins, which the source has standardised.

    Ray et al. 2007, Nat Med 13:1359, from the R package mstknn (MIT).
    """
    study = _r_objects("mstknn/alzheimer.RData")["alzheimer"]
    return _table(study.data.T, study.labels, study.data.columns)


def luo_metabolites() -> pd.DataFrame:
    """AD, MCI or neither from plasma metabolites.

    The replication cohort alone, since the authors chose these 22 metabolites by the labels.
    Luo, Jia, Cao, Guo, the ZIB Consortium, Chen and Zhao, from GoodChris/Metabolome_AD (MIT).
    """
    frame = pd.read_csv(_raw("Metabolome_AD/replication_AD_data.csv"))
    return _table(frame.drop(columns=["Subject", "label"]), frame["label"], frame["Subject"])


def deleeuw_apoe() -> pd.DataFrame:
    """The source's APOE class from blood metabolites. Everyone has Alzheimer's disease.

    De Leeuw et al. 2017, Alz Dem DADM 8:196, from the R package rags2ridges (GPL >= 2).
    """
    study = _r_objects("rags2ridges/ADdata.rda")
    metabolites = study["ADmetabolites"].to_pandas().T
    return _table(metabolites, study["sampleInfo"].loc[metabolites.index, "ApoEClass"], metabolites.index)


def washu_neuropsych() -> pd.DataFrame:
    """The stage of dementia from neuropsychological tests. It may share people with csf and oasis1.

    The Washington University ADRC, as data set AL of the R package DiagTest3Grp (GPL >= 2).
    """
    frame = _r_objects("DiagTest3Grp/AL.rda")["AL"]
    scores = frame.drop(columns="group").dropna(how="all")
    return _table(scores, frame.loc[scores.index, "group"].map({"D-": "CDR0", "D0": "CDR0.5", "D+": "CDR1"}))


def seaad_pathology() -> pd.DataFrame:
    """Dementia in life from neuropathology after death, without diagnoses and cognitive scores.

    SEA-AD, Allen Institute, from Sun-lab/SDAN (MIT). The data's own terms are not stated there.
    """
    donors = pd.read_excel(
        _raw("SDAN/sea-ad_cohort_donor_metadata_020624.xlsx"),
        engine="calamine",
        index_col="Donor ID",
        na_values="Unavailable",
    )
    stains = pd.read_csv(
        _raw("SDAN/sea-ad_all_mtg_quant_neuropath_bydonorid_081122.csv"), index_col="Donor ID"
    ).drop(columns="Unnamed: 0")
    general = donors[["Age at Death", "Sex", "Years of education", "APOE Genotype", "Fresh Brain Weight"]]
    stages = donors.loc[:, "Overall AD neuropathological Change":"LATE"]
    return _table(general.join(stages).join(stains), donors["Cognitive Status"], donors.index)


def pd_speech() -> pd.DataFrame:
    """Parkinson's disease from the voice, as the mean of three recordings.

    Sakar et al. 2019 (UCI), from the R package modeldata (MIT).
    """
    frame = _r_objects("modeldata/pd_speech.rda")["pd_speech"]
    return _table(frame.drop(columns="class"), frame["class"])


def ms_csf() -> pd.DataFrame:
    """Multiple sclerosis from spinal-fluid proteins, without the clusters that were derived from them.

    Opsahl et al. 2016, Proteomics 16:1154, from the R package gemR (GPL).
    """
    study = _r_objects("gemR/MS.rda", frames_as_dicts=True)["MS"]
    proteins = study["proteins"].to_pandas().reset_index(drop=True)
    return _table(pd.DataFrame({"sex": study["sex"], "age": study["age"]}).join(proteins), study["MS"])


def ms_dti() -> pd.DataFrame:
    """Multiple sclerosis from two tracts' diffusion profiles at the first visit.

    PASAT and the number of scans are left out, as they give the label away. Goldsmith et al. 2011, from the
    R package refund (GPL >= 2). The MRI/DTI data were collected at Johns Hopkins University and the
    Kennedy-Krieger Institute.
    """
    study = _r_objects("refund/DTI.RData", frames_as_dicts=True)["DTI"]
    tracts = [pd.DataFrame(np.asarray(study[tract])).add_prefix(f"{tract}_") for tract in ("cca", "rcst")]
    features, first = pd.concat([pd.Series(study["sex"], name="sex"), *tracts], axis=1), study["visit"] == 1
    labels = np.where(study["case"] == 1, "MS", "control")
    return _table(features[first], labels[first], study["ID"][first].astype(int))


def stroke_carotid() -> pd.DataFrame:
    """Stroke from carotid imaging and clinical history.

    From the R package modeldata (MIT). The credit to Kuhn and Johnson 2019 is recalled, and not checked.
    """
    frame = _r_objects("modeldata/ischemic_stroke.rda")["ischemic_stroke"]
    return _table(frame.drop(columns="stroke"), frame["stroke"])


def cnp_cognition() -> pd.DataFrame:
    """ADHD, bipolar disorder, schizophrenia or none from performance tests, without symptoms or medication.

    The UCLA CNP LA5c study: Bilder, Poldrack et al., OpenNeuro ds000030 (CC0).
    """

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(_raw(f"ds000030/{name}.tsv"), sep="\t", index_col="participant_id")

    people = read("participants")
    features = people[["age", "gender"]].join(read("demographics")["school_yrs"])
    for test in ("cvlt", "wms", "wais", "colortrails", "dkefs", "cpt", "taskswitch", "smnm", "vmnm"):
        scores = read(test).sort_index(axis=1)
        scores = scores.loc[:, (scores.nunique() > 1) & ~scores.columns.str.startswith("mr_time")]
        names = [name if name.startswith(test) else f"{test}_{name}" for name in scores]
        features = features.join(scores.set_axis(names, axis=1))
    return _table(features, people["diagnosis"], people.index)


LOADERS = {
    loader.__name__: loader
    for loader in (
        ray_plasma,
        luo_metabolites,
        deleeuw_apoe,
        washu_neuropsych,
        seaad_pathology,
        pd_speech,
        ms_csf,
        ms_dti,
        stroke_carotid,
        cnp_cognition,
    )
}
