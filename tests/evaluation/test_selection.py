import numpy as np
import pytest

from adml.errors import UserError
from adml.evaluation.bootstrap import weighted_auc
from adml.evaluation.metrics import auc
from adml.evaluation.selection import auc_interval, selection_corrected_auc

Y = np.arange(120) % 2


def guesses(signal, rng):
    p = 1 / (1 + np.exp(-signal * Y - rng.normal(size=len(Y))))
    return np.column_stack([1 - p, p])[None]


def test_weights_act_as_copies_and_untested_rows_as_absent():
    rng = np.random.default_rng(0)
    y, copies = np.arange(90) % 3, rng.integers(3, size=90)
    p = rng.dirichlet(np.ones(3), (2, 90)).round(1)
    p[0, :40] = p[1, 60:] = np.nan
    rows = [np.repeat(tested, copies[tested]) for tested in (np.arange(40, 90), np.arange(60))]
    expected = np.mean([auc(y[own], p[repeat, own]) for repeat, own in enumerate(rows)])
    assert weighted_auc(y, p, copies[:, None].astype(np.float32))[0] == pytest.approx(expected)


def test_the_best_of_many_useless_models_is_corrected_to_chance():
    naive, corrected = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        candidates = {str(k): guesses(0, rng) for k in range(20)}
        naive.append(max(auc(Y, p[0]) for p in candidates.values()))
        corrected.append(selection_corrected_auc(Y, None, candidates).value)
    assert np.mean(naive) > 0.58
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.03)


def test_a_clear_winner_keeps_its_auc():
    rng = np.random.default_rng(0)
    candidates = {"noise": guesses(0, rng), "good": guesses(2, rng)}
    found = selection_corrected_auc(Y, None, candidates)
    assert found.value == pytest.approx(auc(Y, candidates["good"][0]), abs=0.01)


def test_interval_covers_the_true_auc_as_often_as_it_claims():
    rng = np.random.default_rng(0)
    intervals = [auc_interval(Y, None, guesses(1, rng)) for _ in range(200)]
    assert 0.9 <= np.mean([low <= 0.7602 <= high for _, low, high in intervals]) <= 0.99


def test_repeat_visits_do_not_narrow_the_interval():
    p, visits = guesses(1, np.random.default_rng(0)), np.repeat(np.arange(len(Y)), 4)
    assert auc_interval(Y[visits], visits, p[:, visits]) == pytest.approx(auc_interval(Y, None, p))


@pytest.mark.parametrize(("p", "area"), [(np.eye(2)[Y], 1), (np.full((120, 2), 0.5), 0.5)])
def test_perfect_and_constant_scores_have_exact_intervals(p, area):
    assert auc_interval(Y, None, p[None]) == (area, area, area)
    assert selection_corrected_auc(Y, None, {"a": p[None], "b": p[None]}) == (area, area, area)


def test_one_class_is_refused():
    with pytest.raises(UserError, match="undefined"):
        auc_interval(Y * 0, None, np.full((1, 120, 2), 0.5))
