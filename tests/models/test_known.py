"""The answer for whatever is known about a subject, and how sure it is."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from adml.data.extra import ExtraSubjects
from adml.data.layout import Layout, Modality
from adml.errors import UserError
from adml.methods import catalog
from adml.models.known import sketch
from adml.models.rows import deal
from tests.support import quick, subjects

ASSAYS = [f"a{i}" for i in range(8)]
TWO = Layout([Modality("assays", {c: [c] for c in ASSAYS}), Modality("clinic", {"age": ["age"], "z": ["z"]})])


def ageing(n, seed):
    """Age raises the risk by way of the assays. Beside them it lowers it, so filling them in misleads."""
    rng = np.random.default_rng(seed)
    age, z = rng.normal(size=(2, n))
    assays = (1.5 * age + rng.normal(size=n))[:, None] + 0.3 * rng.normal(size=(n, 8))
    risk = expit(1.8 * assays.mean(1) - 1.2 * age + 0.7 * z - 1)
    return pd.DataFrame(assays, columns=ASSAYS).assign(age=age, z=z), (rng.random(n) < risk).astype(int), risk


NEW, NEW_Y, RISK = ageing(3000, 1)
NO_ASSAYS = NEW.assign(**dict.fromkeys(ASSAYS, np.nan))


@cache
def fitted(method, flat=False, n=500, **changes):
    return quick(method, **changes).set_params(layout=None if flat else TWO).fit(*ageing(n, 0)[:2])


def estimate(model, X):
    return model.predictor.estimate(model.preprocessor_.encode(X))


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("method", ["logistic", "boosting", "graph_fusion", "mffgcn", "early_fusion"])
def test_without_the_assays_the_risk_is_that_of_a_model_without_them(method, flat):
    ours = fitted(method, flat).predict_proba(NO_ASSAYS)[:, 1]
    theirs = fitted("logistic", drop="assays").predict_proba(NEW)[:, 1]
    assert roc_auc_score(NEW_Y, ours) > roc_auc_score(NEW_Y, theirs) - 0.03 > 0.7
    assert log_loss(NEW_Y, ours) < log_loss(NEW_Y, theirs) + 0.04


def test_a_model_that_only_fills_blanks_would_mislead_and_so_gives_no_probability():
    for flat in (False, True):
        model = fitted("logistic", flat, missing="impute")
        assert roc_auc_score(NEW_Y, model.probabilities(model.preprocessor_.encode(NO_ASSAYS))[:, 1]) < 0.5
        with pytest.raises(UserError, match="Row 1 lacks a modality, or most"):
            model.predict_proba(NO_ASSAYS)
        assert np.isfinite(model.predict_proba(NEW.assign(a0=np.nan))).all()


@pytest.mark.parametrize("method", ["logistic", "early_fusion"])
def test_with_nothing_missing_accounting_for_blanks_changes_nothing(method):
    np.testing.assert_allclose(
        fitted(method).predict_proba(NEW), fitted(method, missing="impute").predict_proba(NEW)
    )


def test_the_interval_holds_the_true_risk_and_widens_with_what_is_missing():
    widths = []
    for X in (NEW, NEW.assign(z=np.nan), NO_ASSAYS, NO_ASSAYS.assign(age=np.nan)):
        p, low, high, *_ = estimate(fitted("logistic"), X)
        assert ((low < p[:, 1]) & (p[:, 1] < high)).all() and np.mean((low < RISK) & (high > RISK)) > 0.8
        widths.append(np.mean(high - low))
    assert widths == sorted(widths) and widths[0] < 0.3


@pytest.mark.parametrize("X", [NEW, NO_ASSAYS])
def test_nine_in_ten_of_each_class_are_not_ruled_out(X):
    model = fitted("logistic", n=2000)
    plausible = model.plausible(estimate(model, X))
    assert [plausible[k == NEW_Y, k].mean() for k in (0, 1)] == pytest.approx([0.9, 0.9], abs=0.035)


@pytest.mark.parametrize("method", ["logistic", "mffgcn"])
def test_a_row_s_whole_answer_does_not_depend_on_its_batch(method):
    X = NEW[:600].mask(np.random.default_rng(0).random((600, 10)) < 0.2).assign(z=NEW["z"][:600])
    X.loc[::3, ASSAYS] = np.nan
    together = estimate(fitted(method), X)
    for i in (0, 1, 299, 599):
        for alone, whole in zip(estimate(fitted(method), X[i : i + 1]), together):
            np.testing.assert_allclose(alone[0], whole[i], atol=1e-5)


def test_subjects_who_lack_a_modality_help_alike_as_rows_with_blanks_and_as_extra():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3500, 40))).add_prefix("x")
    y = (X.iloc[:, 20:].sum(axis=1) / 2 + X["x0"] + rng.logistic(size=len(X)) > 0).to_numpy(int)
    layout = Layout([Modality(str(k), {c: [c] for c in X.columns[k : k + 20]}) for k in (0, 20)])
    train, new = X[:500].copy(), X[500:]
    train.iloc[60:, :20] = np.nan

    def score(*arguments, **changes):
        model = quick("logistic", **changes).set_params(layout=layout).fit(*arguments)
        return roc_auc_score(y[500:], model.predict_proba(new)[:, 1])

    extra = ExtraSubjects(train[60:], y[60:500].astype(object), np.arange(440))
    dropped = score(train[:60], y[:60])
    assert min(score(train, y[:500]), score(train[:60], y[:60], None, extra)) > dropped + 0.08
    assert score(train[:60], y[:60], None, extra, extra=False) == dropped


def test_subjects_without_a_label_pretrain_the_encoders():
    (X, y), others = subjects(), subjects(50, seed=3)[0]
    alone, helped = (
        quick("graph_fusion").fit(X, y, None, extra).predict_proba(others)
        for extra in (None, ExtraSubjects(others, np.full(50, None), np.arange(50)))
    )
    assert 0 < np.abs(alone - helped).mean() < 0.15


@pytest.mark.parametrize("seed", range(12))
def test_any_pattern_of_absent_modalities_in_training_and_later_gets_an_answer(seed):
    rng = np.random.default_rng(seed)
    n_modalities, n_classes, n = rng.choice([2, 3, 8]), rng.choice([2, 3]), rng.choice([24, 90])
    y = np.arange(n) % n_classes
    X = pd.DataFrame(rng.normal(size=(n, n_modalities)) + 2 * y[:, None]).add_prefix("x")
    X = X.mask(rng.random(X.shape) < rng.choice([0, 0.3, 0.9, 1], n_modalities)).assign(x0=X["x0"])
    layout = Layout([Modality(c, {c: [c]}) for c in X])
    model = catalog.create(
        rng.choice(["logistic", "boosting"]), {"bagging": {"splits": int(rng.choice([1, 3]))}}
    )
    new = pd.DataFrame(rng.normal(size=(200, n_modalities))).add_prefix("x")
    p, low, high, *_ = estimate(
        model.set_params(layout=layout).fit(X, y), new.mask(rng.random(new.shape) < 0.5)
    )
    assert np.allclose(p.sum(1), 1) and ((low <= 1 - p[:, 0] + 1e-9) & (1 - p[:, 0] <= high + 1e-9)).all()


def test_a_person_s_extra_rows_stay_on_their_side_of_every_inner_split():
    rng = np.random.default_rng(0)
    people, y, held_out = rng.integers(100, size=400), rng.integers(-1, 2, 400), np.split(np.arange(30), 3)
    dealt = deal(y, people, held_out, np.arange(30), 1 / 3, 0)
    for (train, validation, unlabelled), validating in zip(dealt, held_out):
        assert not {*people[train], *people[unlabelled]} & {*people[validation], *validating}
        assert {*people[validation]} & {*range(30)} <= {*validating} and (y[unlabelled] == -1).all()
    assert (
        sorted(np.concatenate([validation for _, validation, _ in dealt])) == np.flatnonzero(y >= 0).tolist()
    )


def test_the_sketch_reads_known_features_as_discriminant_analysis_on_those_alone():
    X, y = NEW.to_numpy(), NEW_Y
    picture = sketch.fit(X, np.ones(X.shape, bool), y, np.arange(len(y)), 2)
    known = np.arange(10) % 3 > 0
    covariance = picture["loadings"] @ picture["loadings"].T + np.diag(1 / picture["precision"])
    means = picture["means"][:, known]
    weights = np.linalg.solve(covariance[np.ix_(known, known)], means.T)
    expected = (X[:5] - picture["centre"])[:, known] @ weights - np.diag(means @ weights) / 2
    np.testing.assert_allclose(sketch.read(picture, X[:5], np.tile(known, (5, 1))).logits, expected)


def test_the_sketch_keeps_no_class_mean_of_a_few_people():
    y, X = np.arange(80) % 2, np.random.default_rng(0).normal(size=(80, 2)) + 3 * (np.arange(80) % 2)[:, None]
    known = np.c_[np.ones(80, bool), (y == 0) | (np.arange(80) < 12)]  # six visits of one person
    means = sketch.fit(X, known, y, np.where((y == 1) & (np.arange(80) < 12), 1, np.arange(80)), 2)["means"]
    assert means[1, 0] > 1 and means[1, 1] == 0
