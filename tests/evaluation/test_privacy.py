"""The audit passes an ideal generator, catches one that copies, and says when it cannot tell."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from adml.evaluation.privacy import generator
from adml.evaluation.privacy.classifier import audit_classifier
from adml.evaluation.privacy.findings import GENERATOR_MEASURES, over_folds
from adml.evaluation.privacy.gaps import Crowd, Side, auc_gap, mean_gap
from adml.evaluation.privacy.generator import audit_generator, membership_auc, rows_to_sample

pytestmark = pytest.mark.filterwarnings("error")


def draw(y, n_columns, rng, blanks=0.1):
    """Correlated numbers, two categories and a whole number, with blanks. The class shifts them all."""
    loadings = np.random.default_rng(0).normal(size=(3, n_columns)) / 2
    x = rng.normal(size=(len(y), 3)) @ loadings + rng.normal(size=(len(y), n_columns)) + y[:, None]
    x[:, 0], x[:, 1], x[:, 2] = x[:, 0] > 0, np.digitize(x[:, 1], [-1, 0, 1]), (2 * x[:, 2]).round()
    return np.where(rng.random(x.shape) < blanks, np.nan, x)


def side(x, y, person=None):
    return Side(x, y, np.arange(len(y)) if person is None else person, y)


def ideal(train, y, rng):
    return draw(y, train.x.shape[1], rng)


def copying(noise=0.0, share=1.0, blanks=0.0):
    """Makes `share` of its rows from that share of the training people, and the others afresh."""

    def make(train, y, rng):
        made = ideal(train, y, rng)
        rows = np.empty(len(y), int)
        for k in np.unique(y):
            rows[y == k] = rng.choice(np.flatnonzero(train.y == k), (y == k).sum())
        copies = train.x[rows]
        copies[:, 3:] += noise * rng.normal(size=copies[:, 3:].shape)
        copies[rng.random(copies.shape) < blanks] = np.nan
        copied = rng.permutation(len(train.y))[rows] < round(share * len(train.y))
        return np.where(copied[:, None], copies, made)

    return make


def one_fold(train, held_out, make, rng):
    y = np.arange(rows_to_sample(train.y, 2)) % 2
    is_category = np.arange(train.x.shape[1]) < 2
    return audit_generator(train, held_out, make(train, y, rng), y, is_category, seed=rng.integers(2**31))


def cross_validated(make, seed, n_held_out=30, n_columns=12):
    """Five folds of one cohort. As in a run, the generator sees four fifths of a fold's training people."""
    rng = np.random.default_rng(seed)
    y = 1 * (rng.random(5 * n_held_out) < 0.35)
    x, fold, folds = draw(y, n_columns, rng), np.arange(len(y)) % 5, []
    for k in range(5):
        train = rng.permutation(np.flatnonzero(fold != k))[: round(3.2 * n_held_out)]
        folds.append(one_fold(side(x[train], y[train]), side(x[fold == k], y[fold == k]), make, rng))
    return over_folds(folds, of_generator=True)


def mean_gaps(audits):
    return [np.mean([a.gaps[name].size for a in audits]) for name in audits[0].gaps]


def test_an_ideal_generator_shows_no_gap_and_is_rarely_accused():
    audits = [cross_validated(ideal, seed, n_held_out=15) for seed in range(30)]
    assert sum(bool(audit.leaks) for audit in audits) <= 2
    np.testing.assert_allclose(mean_gaps(audits), np.zeros(4), atol=0.015)
    assert "no sign" in audits[0].conclusion() and "is not anonymous" in audits[0].conclusion()


@pytest.mark.parametrize("n_columns", [12, 400])
@pytest.mark.parametrize("flaw", [{}, {"noise": 0.1}, {"blanks": 0.2}], ids=str)
def test_every_measure_catches_a_generator_that_copies(flaw, n_columns):
    audit = cross_validated(copying(**flaw), 0, n_held_out=15, n_columns=n_columns)
    assert audit.leaks == list(GENERATOR_MEASURES) and audit.gaps["membership_auc"].train > 0.9
    assert "copies or near copies of real people" in audit.conclusion()


@pytest.mark.parametrize("n_columns", [12, 400])
def test_copies_of_a_tenth_of_the_people_are_caught(n_columns):
    assert "near_copies" in cross_validated(copying(0.05, share=0.1), 0, n_columns=n_columns).leaks


def test_another_class_mix_and_many_visits_make_no_gap():
    """Most training people are of the class that is near the synthetic rows, and have ten visits."""
    audits = []
    for rng in map(np.random.default_rng, range(12)):
        y, y_held = 1 * (np.arange(80) < 10), 1 * (np.arange(60) < 45)
        person = np.repeat(np.arange(80), 10)
        train = side(draw(y, 12, rng)[person], y[person], person)
        fold = one_fold(train, side(draw(y_held, 12, rng), y_held), lambda t, y, r: ideal(t, 0 * y, r), rng)
        audits.append(over_folds([fold], of_generator=True))
    np.testing.assert_allclose(mean_gaps(audits), np.zeros(4), atol=0.05)
    assert min(audit.gaps["membership_auc"].error for audit in audits) > 0.07  # ten people's, not 100 rows'


def test_a_wide_tables_scaling_does_not_favour_its_training_rows():
    rng = np.random.default_rng(0)
    areas = [membership_auc(*(rng.normal(size=(n, 1000)) for n in (20, 20, 50))) for _ in range(30)]
    assert np.mean(areas) == pytest.approx(0.5, abs=0.05)


def test_the_membership_auc_is_that_of_the_distance_to_the_nearest_synthetic_row():
    rng = np.random.default_rng(0)
    train, held_out = rng.normal(size=(60, 4)) * [1, 10, 100, 1], rng.normal(size=(25, 4)) * [1, 10, 100, 1]
    made, real = train[:30] + rng.normal(size=(30, 4)) / 2, np.vstack([train, held_out])
    nearest = np.linalg.norm((real[:, None] - made) / real.std(0), axis=2).min(1)
    assert membership_auc(train, held_out, made) == pytest.approx(roc_auc_score(np.arange(85) < 60, -nearest))
    assert membership_auc(train, held_out, train) == pytest.approx(1)
    with pytest.raises(ValueError, match="five rows on each side"):
        membership_auc(train, held_out[:4], made)


@pytest.mark.parametrize("gap_of", [mean_gap, auc_gap])
def test_the_standard_error_is_the_spread_of_the_gap_when_sides_are_dealt_at_random(gap_of):
    rng, stratum = np.random.default_rng(0), np.repeat([0, 1], 20)
    scores = rng.poisson(2 + 5 * stratum) * 1.0
    deals = (np.append(rng.permutation(20) < 15, rng.permutation(20) < 8) for _ in range(2000))
    gaps = [gap_of(scores, Crowd(scores, stratum, stratum, trained)) for trained in deals]
    assert np.std([gap.size for gap in gaps]) == pytest.approx(gaps[0].error, rel=0.05)


def test_repeats_are_no_further_evidence():
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    fold = one_fold(side(draw(y, 12, rng), y), side(draw(y, 12, rng), y), ideal, rng)
    once, thrice = (over_folds([fold] * n, of_generator=True, repeats=n) for n in (1, 3))
    np.testing.assert_allclose(list(once.gaps.values()), list(thrice.gaps.values()))
    assert thrice.people == 30 and "too few to tell" in thrice.conclusion()


def test_columns_that_are_blank_or_constant_change_nothing():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    train, held_out, made = (draw(y, 8, rng) for _ in range(3))

    def audit(train, held_out, made):
        return audit_generator(side(train, y), side(held_out, y), made, y, np.arange(made.shape[1]) < 2)

    real = [np.column_stack([x, rng.random(40), np.ones(40), y * np.nan]) for x in (train, held_out)]
    assert audit(*real, np.column_stack([made, y * np.nan, y, y])) == audit(train, held_out, made)


@pytest.mark.parametrize(
    ("n_held_out", "make", "reason"),
    [(4, ideal, "No fold has 5 held-out"), (20, lambda *given: ideal(*given) * np.nan, "too few columns")],
)
def test_an_undefined_audit_gives_its_reason(n_held_out, make, reason):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    train, held_out = side(draw(y, 8, rng), y), side(draw(y[:n_held_out], 8, rng), y[:n_held_out])
    audit = over_folds([one_fold(train, held_out, make, rng)], of_generator=True)
    assert not audit.gaps and "undefined" in audit.conclusion() and reason in audit.conclusion()


def test_a_large_table_is_sampled_and_its_copies_are_still_found(monkeypatch):
    for name, limit in {"MAX_PEOPLE": 60, "MAX_SYNTHETIC_ROWS": 500, "MAX_COLUMNS": 20}.items():
        monkeypatch.setattr(generator, name, limit)
    audit = cross_validated(copying(), 0, n_held_out=300, n_columns=50)
    assert audit.people == 5 * 60 and "near_copies" in audit.leaks


@pytest.mark.parametrize("by_site", [False, True])
def test_a_classifier_that_remembers_is_caught_and_one_that_knows_only_the_classes_is_not(by_site):
    rng, y, y_held = np.random.default_rng(0), 1 * (np.arange(90) < 10), 1 * (np.arange(60) < 45)
    train, held_out = side(draw(y, 5, rng, 0), y), side(draw(y_held, 5, rng, 0), y_held)

    def audit(risk):
        fold = audit_classifier(train, held_out, lambda x: np.column_stack([1 - risk(x), risk(x)]))
        return over_folds([fold], of_generator=False, by_site=by_site)

    constant = audit(lambda x: np.full(len(x), 0.1))
    remembering = audit(lambda x: np.array([dict(zip(train.x[:, 4], y)).get(v, 0.5) for v in x[:, 4]]))
    assert constant.gaps["membership_auc"].train == 0.5 and "no sign" in constant.conclusion()
    assert remembering.gaps["membership_auc"].train == pytest.approx(1) and remembering.leaks
    assert ("other sites" in remembering.conclusion()) == by_site
