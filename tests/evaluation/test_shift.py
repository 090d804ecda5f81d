import numpy as np
import pytest

from adml.evaluation.shift import shifts


@pytest.mark.parametrize("n", [30, 500])
def test_only_changed_columns_are_flagged(n):
    rng = np.random.default_rng(0)
    same = {f"same{k}": rng.normal(size=n) for k in range(20)}
    changed = {
        "moved": rng.normal(2, 1, n),
        "other units": rng.normal(0, 0.01, n),
        "half blank": np.where(np.arange(n) % 2, rng.normal(size=n), np.nan),
        "blank": np.full(n, np.nan),
    }
    columns = same | changed
    found = shifts(list(columns), np.column_stack(list(columns.values())), np.zeros(24), np.ones(24))
    assert {shift.column for shift in found if shift.flagged} == set(changed)
    assert (found[0].column, found[0].mean) == ("moved", pytest.approx(2, abs=0.5))


def test_categories_constants_and_rare_flags_are_not_judged_by_their_spread():
    raw = np.array([[0, 5, 6, 0], [2, 5, 6, 0.0]] * 10)
    found = shifts(["text", "constant", "moved", "rare"], raw, [1, 5, 5, 0.01], [np.nan, 0, 0, 0.1])
    assert [shift.column for shift in found if shift.flagged] == ["moved"]
    assert [shift.column for shift in found if shift.mean is not None] == ["rare"]
