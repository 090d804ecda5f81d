"""What a release stored, every later one must load and agree with."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from adml.models import served, state
from tests.stored.make import respond

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format*/*.safetensors")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_stored_model_gives_its_stored_answers(path):
    found, expected = respond(served.loads(path.read_bytes())), pd.read_csv(path.with_suffix(".csv"))
    assert list(found) == list(expected)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_every_format_has_its_models():
    for version in range(1, state.FORMAT + 1):
        assert {"generator", "encoder", "graph_fusion", "mffgcn"} <= {
            p.stem for p in HERE.glob(f"format{version}/*")
        }
