import numpy as np
import pandas as pd
import pytest

from adml.evaluation.subgroups import levels, people_by_class


@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        ([*range(60, 91), None], {"under 70": 10, "70 to under 80": 10, "80 or more": 11, "not recorded": 1}),
        ([0.0, 1.0, 1.0] * 5, {"0": 5, "1": 10}),
        ([*"FFFFFMX", None], {"F": 5, "rare values": 2, "not recorded": 1}),
        ([60] * 30 + [61, 62, 63, 64, 65], {"60 or more": 35}),
    ],
)
def test_every_row_is_in_exactly_one_named_group(values, sizes):
    found = levels(pd.Series(values), np.arange(len(values)))
    assert {name: mask.sum() for name, mask in found.items()} == sizes
    assert (sum(found.values()) == 1).all()


def test_people_are_counted_once_per_class():
    assert people_by_class(np.array([0, 0, 1, 1]), np.array([7, 7, 7, 8]), 3) == [1, 2, 0]
