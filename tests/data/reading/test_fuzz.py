"""Whatever a file holds, reading it gives a cohort or a message."""

import os
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import yaml

from adml.data.building.template import describe
from adml.data.load import load_cohort
from adml.errors import UserError
from tests.data import exports

SEEDS = range(int(os.environ.get("ADML_FUZZ", "12")))
CELLS = [
    "",
    " ",
    "-",
    "+",
    "NA",
    "None",
    "<LOD",
    ">5",
    "1,5",
    "2.345",
    "1.2.3",
    "1e400",
    "1e308",
    "-1e308",
    "99",
]
CELLS += [
    "5 mg",
    "7%",
    "60-69",
    "Total",
    "mean",
    '"',
    "a\nb",
    "\0",
    "男",
    "01/02/2020",
    "2020-13-45",
    "n.d.",
    "²",
]
CELLS += ["-99", "bl", "1e-320", "0000-00-00", "٣", "{", "*", "yes", "9999-12-31", "x" * 300, "0"]
NAMES = [
    "",
    "id",
    "dx",
    "visit",
    "Assay",
    "value",
    "unit",
    "age",
    "mmse",
    "site",
    "redcap_repeat_instance",
    "RID",
]
NAMES += [
    "redcap_repeat_instrument",
    "date",
    "PTDOB",
    "GENOTYPE",
    "lh.aparc.thickness",
    "row",
    "NACCALZP",
    "*",
]
SETTINGS = {
    "visits": ["first", "all"],
    "shape": ["long", "transposed", "wide"],
    "header": [1, 2, [1, 2], 70],
    "decimal": [","],
    "separator": [";", "ab"],
    "encoding": ["utf-16", "gbk", "hex"],
    "rename": [{"age": "tau"}, {"age": "visit"}, {"dx": "x"}],
    "include": [{"age": {"min": 70}}, {"sex": ["F"]}, {"sex": {"max": 1}}, {"age": ["70"]}],
    "values": [{"age": {"70": "old"}}, {"*": {"-": 0}}, {"dx": {"AD": ""}}, {"tau": {"NA": "<LOD"}}],
    "missing": [{"*": ["x", 70]}, {"dx": "CN"}],
    "units": [{"tau": {"mg": 2}}, {"sex": {"mg": 0}}],
    "visit": ["age", "sex"],
    "names_from": ["sex", "subject"],
    "visit_order": [["bl", "x"]],
    "site": ["town", "age"],
    "dates": ["day-first"],
    "id_pattern": [r"\d", "x*"],
    "tables": [[{"file": 3}], [[]], {"a": "b"}],
}


def pick(rng, options):
    return options[rng.integers(len(options))]


def spoilt(table, rng):
    table = table.astype(object).reset_index(drop=True)
    for _ in range(rng.integers(4)):
        column, kind = rng.integers(table.shape[1]), rng.integers(7)
        if kind < 3:
            rows = np.flatnonzero(rng.random(len(table)) < [0.03, 0.5, 1][kind])
            few = [pick(rng, CELLS) for _ in range(rng.integers(1, 4))]
            table.iloc[rows, column] = [pick(rng, few) for _ in rows]
        elif kind < 5:
            table.columns = [
                pick(rng, NAMES) if j == column else name for j, name in enumerate(table.columns)
            ]
        else:
            table = (
                table[: rng.integers(1, 4)]
                if kind == 5
                else pd.concat([table, table[::2]], ignore_index=True)
            )
    data = bytearray(table.to_csv(index=False, sep=pick(rng, ",,;\t")).encode())
    for _ in range(rng.integers(-6, 3)):
        data[rng.integers(len(data))] = pick(rng, b',;"\n\r\xff\0 ')
    return bytes(data)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_spoilt_file_gives_a_cohort_or_a_message(study, load, tmp_path, seed):
    rng, trained, built = np.random.default_rng(seed), load(study), 0
    long = study[["subject", "tau", "age"]].melt("subject", var_name="Assay")
    visits = pd.concat([study.assign(visit="bl"), study.assign(visit="m12", date="2020-01-02")])
    turned = study.set_index("subject").T.reset_index()
    sets = [
        [study],
        [study],
        [visits],
        [study[["subject", "dx"]], long],
        [turned],
        [study, visits[["subject", "visit"]]],
    ]
    sets += [[exports.nacc_uds()], [exports.adnimerge()]]
    for _ in range(15):
        tables = pick(rng, sets)
        files = [tmp_path / f"{i}.csv" for i in range(len(tables))]
        for path, table in zip(files, tables):
            path.write_bytes(spoilt(table, rng))
        settings = {"tables": [path.name for path in files]} | (
            {} if len(tables[0].columns) in (15, 16) else {"label": "dx"}
        )
        settings |= {"id": "subject"} if "label" in settings and rng.random() < 0.7 else {}
        settings |= {name: pick(rng, own) for name, own in SETTINGS.items() if rng.random() < 0.05}
        (tmp_path / "cohort.yaml").write_text(yaml.safe_dump(settings))
        with suppress(UserError):
            cohort = load_cohort(tmp_path / "cohort.yaml")
            built += 1
            assert not np.isinf(cohort.X.select_dtypes("number")).any(axis=None)
            recipe = type(cohort.recipe).from_json(cohort.recipe.to_json())
            recipe.read(files)
            recipe.read([spoilt(tables[0], rng)])
        with suppress(UserError):
            trained.read(files[0])
        with suppress(UserError):
            load_cohort(tmp_path / "cohort.yaml", trained=trained.recipe)
    with suppress(UserError):
        yaml.safe_load(describe(files, folder=tmp_path))
    assert built or seed >= 12  # the spoiling leaves some files readable
