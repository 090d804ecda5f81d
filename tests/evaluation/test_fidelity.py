import numpy as np
import pytest

from adml.evaluation.synthetic.fidelity import Sample, fidelity, tsne


def draw(n, seed, correlated=True):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    x = rng.normal(size=(n, 6)) + 2 * rng.normal(size=(n, 1 if correlated else 6))
    x[:, 0] += 4 * y
    return Sample(x, y, np.arange(n))


TRAIN, HELD_OUT = draw(600, 0), draw(200, 1)


def test_a_true_generator_scores_like_real_rows():
    found = fidelity(TRAIN, HELD_OUT, draw(600, 2))
    assert found.synthetic == pytest.approx(found.real, abs=0.1)
    assert found.synthetic["copies"] == 0
    assert found.real["nearer_train"] == 0.75
    assert found.real["taught_auc"] > 0.9


def test_a_generator_that_memorises_is_caught():
    found = fidelity(TRAIN, HELD_OUT, TRAIN._replace(x=TRAIN.x.astype(np.float32))).synthetic
    assert found["copies"] == found["nearer_train"] == 1
    blurred = TRAIN._replace(x=TRAIN.x + np.random.default_rng(0).normal(0, 0.05, TRAIN.x.shape))
    found = fidelity(TRAIN, HELD_OUT, blurred).synthetic
    assert (found["copies"], found["nearer_train"]) == (0, 1)


def test_lost_correlations_a_wrong_column_and_useless_labels_are_each_caught():
    made = draw(600, 2, correlated=False)
    made.x[:, 4] += 3
    found = fidelity(TRAIN, HELD_OUT, made._replace(y=1 - made.y))
    assert found.synthetic["detection_auc"] > 0.9
    assert found.synthetic["correlation_error"] > 5 * found.real["correlation_error"]
    assert found.synthetic["taught_auc"] < 0.5
    assert (found.ks - found.ks_floor).argmax() == 4


def test_repeat_visits_do_not_give_the_real_rows_away():
    visits = HELD_OUT.take(np.repeat(np.arange(200), 3))
    assert fidelity(TRAIN, visits, draw(600, 2)).synthetic["detection_auc"] < 0.6


def test_too_few_held_out_rows_give_no_result():
    assert fidelity(TRAIN, draw(6, 1), draw(600, 2)) is None


def test_tsne_keeps_distant_samples_apart():
    real, made = tsne(draw(30, 0).x, draw(40, 1).x + 30)
    assert (len(real), len(made)) == (30, 40)
    assert np.linalg.norm(real.mean(axis=0) - made.mean(axis=0)) > 2 * real.std(axis=0).max()
