"""Made-up exports in the layouts of NACC, ADNI and FreeSurfer."""

import numpy as np
import pandas as pd

from adml.data.studies.atlas import FILES, atlas

N_NACC, N_ADNI = 40, 36
IDS = [f"NACC{i:06}" for i in range(N_NACC)]
RIDS = np.arange(1, N_ADNI + 1)


def nacc_uds():
    """Two visits each. People 0 to 3 have awkward codes; 4 and 5 are neither cases nor controls."""
    rng = np.random.default_rng(0)
    first = pd.DataFrame({"NACCID": IDS, "NACCADC": np.repeat([186, 289], N_NACC // 2), "NACCVNUM": 1})
    first = first.assign(VISITYR=2015, VISITMO=3, VISITDAY=1, NACCUDSD=np.resize([1, 3, 1, 4], N_NACC))
    first["NACCALZD"] = np.where(first["NACCUDSD"] == 1, 8, 1)
    ranges = {
        "NACCAGE": (60, 85),
        "SEX": (1, 3),
        "NACCNE4S": (0, 3),
        "NACCMMSE": (15, 31),
        "TRAILA": (20, 90),
    }
    first = first.assign(**{name: rng.integers(*ends, N_NACC) for name, ends in ranges.items()})
    first = first.assign(
        HEIGHT=rng.normal(66, 3, N_NACC).round(1),
        CDRSUM=first["NACCUDSD"],
        BIRTHMO=rng.integers(1, 13, N_NACC),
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
        ["2016-01-10" if i == 3 else "2018-01-01" if i == 6 else "2015-04-20" for i in range(N_NACC)]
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
        keys["LPARCORT"] = rng.normal(50, 5, N_NACC)
    else:
        names = [f"{r.upper()}_{m}" for r in atlas("dkt62").regions.index for m in ("GVOL", "AVGTH", "SAREA")]
        keys = {"SCANDT": dates, "ESTIMATEDTOTALINTRACRANIALVOL": 1500.0}
    return pd.DataFrame(
        {"NACCID": IDS, **keys, **dict(zip(names, rng.uniform(2, 4, (len(names), N_NACC)).round(4)))}
    )


def adnimerge():
    rng = np.random.default_rng(0)
    baseline = pd.DataFrame(
        {
            "RID": RIDS,
            "PTID": [f"011_S_{rid:04}" for rid in RIDS],
            "VISCODE": "bl",
            "SITE": np.repeat([11, 22], N_ADNI // 2),
            "EXAMDATE": "2010-01-15",
            "Years_bl": 0.0,
            "DX": np.resize(["CN", "MCI", "Dementia", "NL", "NL to MCI", "MCI to Dementia"], N_ADNI),
            "DX_bl": np.resize(["SMC", "EMCI", "AD"], N_ADNI),
            "AGE": rng.uniform(60, 85, N_ADNI).round(1),
            "PTGENDER": rng.choice(["Male", "Female"], N_ADNI),
            "ABETA": [">1700", "<200", "-4", *rng.uniform(300, 1600, N_ADNI - 3).round(1)],
            "MMSE": rng.integers(20, 31, N_ADNI),
            "MOCA": rng.integers(15, 31, N_ADNI),
            "CDRSB": rng.integers(0, 9, N_ADNI),
            "LDELTOTAL_BL": rng.integers(0, 20, N_ADNI),
        }
    )
    later = baseline.assign(
        VISCODE="m24", EXAMDATE="2012-01-20", Years_bl=2.0, DX=["Dementia"] * 6 + [None] * 30
    )
    return pd.concat([later, baseline])


def aparc(ids, hemi, measure, name="dk68"):
    """What aparcstats2table writes."""
    regions = [region for region in atlas(name).regions.index if region.startswith(hemi)]
    values = np.random.default_rng(len(measure) + (hemi == "lh") * 100).uniform(
        2, 4, (len(ids), len(regions))
    )
    table = pd.DataFrame(values.round(3), columns=[f"{region}_{measure}" for region in regions])
    table.insert(0, f"{hemi}.aparc.{measure}", list(ids))
    return table.assign(eTIV=1.5e6 + 1000.5 * np.arange(len(ids)))
