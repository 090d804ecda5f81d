import os
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def oracle():
    """Reads a table of inputs, or of results computed in R, from the reference data."""
    folder = Path(os.environ.get("ADML_DATA", "")) / "oracles"
    if not folder.is_dir():
        pytest.skip("ADML_DATA does not name a folder that holds oracles/")
    return lambda name: pd.read_csv(folder / f"{name}.csv")


@pytest.fixture(scope="session")
def in_r(oracle):
    values = oracle("r_values").set_index("key")["value"]
    return lambda key: pytest.approx(values[key], rel=1e-6)
