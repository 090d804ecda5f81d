import numpy as np
import pandas as pd
import pytest

from adml.data.reading.cells import to_text
from adml.data.reading.numbers import parse, to_numbers, written
from adml.errors import UserError


def test_numbers_are_read_however_they_are_typed():
    typed = [1, " 2.5 ", ">1700", "<8", "−3", "1e3", True, "no", "12%", None, "N/A", "", np.nan, pd.NA]
    expected = [1, 2.5, 1700, 8, -3, 1000, 1, 0, 12] + [np.nan] * 5
    np.testing.assert_array_equal(to_numbers(pd.Series(typed, dtype=object)), expected)


@pytest.mark.parametrize("value", ["high", "1,5", "inf", np.inf, "1e999", "1_0", "3-4", [1]])
def test_anything_else_is_refused_by_column_and_row(value):
    with pytest.raises(UserError, match=r"'tau'.*row 2"):
        to_numbers(pd.Series([1, value], name="tau", dtype=object))


@pytest.mark.parametrize("seed", range(3))
def test_a_cell_is_read_the_same_in_any_column(seed):
    rng = np.random.default_rng(seed)
    pieces = [*"0123456789" * 2, *"..--+eE x_%,(", "0x", "nan", "inf", "p", "d", "e999"]
    cells = np.array(["".join(rng.choice(pieces, rng.integers(0, 6))) for _ in range(400)], dtype=object)
    for mark in ".,":
        by_rule = [written(cell, mark).number for cell in cells]
        np.testing.assert_array_equal(parse(cells, mark).numbers, by_rule)
        np.testing.assert_array_equal([parse(cells[[i]], mark).numbers[0] for i in range(400)], by_rule)


def test_text_is_stripped_and_whole_numbers_lose_their_point():
    text = to_text(pd.Series([" a  b ", 1.0, 1, "007", "1.10", "None", "n/a", None, np.nan], dtype=object))
    assert text.dtype == "str"
    assert text.fillna("blank").tolist() == [
        "a b",
        "1",
        "1",
        "007",
        "1.10",
        "None",
        "blank",
        "blank",
        "blank",
    ]
