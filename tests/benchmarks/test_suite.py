"""The accuracy benchmark's loaders, against the cleaned tables."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy.downloads import DOWNLOADS
from benchmarks.accuracy.suite import LOADERS
from benchmarks.accuracy.tables import SUITE, load


def cleaned(name: str) -> pd.DataFrame:
    root = Path(os.environ.get("ADML_DATA", ""))
    path = root / "suite" / f"{name}.csv.gz"
    if not all(file.is_file() for file in [path, *(root / raw for raw in DOWNLOADS)]):
        pytest.skip(f"ADML_DATA does not hold the suite's raw files and the cleaned {name}")
    return pd.read_csv(path, dtype={"id": "str"})


@pytest.mark.parametrize("name", SUITE)
def test_a_loader_gives_the_cleaned_table(name):
    expected = cleaned(name).drop(columns="fold")  # it keeps ten digits
    pd.testing.assert_frame_equal(LOADERS[name](), expected, check_dtype=False, rtol=1e-9, atol=0)


@pytest.mark.parametrize("name", SUITE)
def test_seed_0_gives_the_folds_of_the_cleaned_table(name):
    expected = cleaned(name)["fold"]
    np.testing.assert_array_equal(load(name).folds(seed=0), expected)


def test_other_seeds_and_repeats_give_other_folds():
    table = load("csf")
    assert len({table.folds(seed, repeat).tobytes() for seed in range(2) for repeat in range(2)}) == 4
