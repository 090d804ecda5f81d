import pytest

from adml.models.keys import source_digest


def test_a_source_path_that_matches_nothing_is_refused():
    with pytest.raises(FileNotFoundError, match=r"stages/gone\.py"):
        source_digest("data", "stages/gone.py")
