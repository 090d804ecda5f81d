"""With the folds fixed, nothing that is fitted for a fold may depend on that fold's test subjects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from adml.data.load import load_cohort
from adml.engine import jobs
from adml.engine.experiment import Experiment
from adml.engine.plan import read_plan
from adml.engine.workers import Workers
from adml.methods import catalog
from adml.models import state
from tests.support import LAYOUT, quick, subjects, write_study

EVERY_PREPROCESSING = {"imputation": "knn", "combat": True}


def everything_fitted(experiment, model, fold):
    """Every step's state, computed afresh, and the finished model with its calibration and threshold."""
    job = experiment.job("model", model, fold, model.outputs(), lambda fit: fit.classifier().state_)
    done = jobs.run(job, *experiment.subjects(fold), experiment.cohort.classes, {})
    return state.dumps(
        [[list(states.values()) for states in done.fitted.values()], list(done.fitted), done.outcome]
    )


@pytest.mark.parametrize(
    ("method", "preprocessing"),
    [*((method, {}) for method in catalog.CATALOG), ("graph_fusion", EVERY_PREPROCESSING)],
)
def test_replacing_a_test_fold_changes_nothing_that_was_fitted_for_it(folder, method, preprocessing):
    write_study(folder, n=90)
    cohort = load_cohort("clinic.csv", label="dx", id="id")
    cohort = replace(cohort, X=cohort.X.assign(site=["A", "B"] * 45), layout=replace(LAYOUT, site="site"))
    experiment = Experiment(cohort, read_plan(None, ["majority"]), Workers(1), "cpu")
    model = quick(method, preprocessing=preprocessing, bagging={"splits": 1}).set_params(layout=cohort.layout)
    test = experiment.folds[0].test
    other = subjects(len(test), seed=9, signal=5)[0].assign(apoe="e2e2", site="C").set_index(test)
    y = cohort.y.copy()
    y[test] = np.where(y[test] == "AD", "CN", "AD")
    X = pd.concat([cohort.X.drop(test), other]).sort_index().astype(cohort.X.dtypes)
    changed = Experiment(replace(cohort, X=X, y=y), experiment.plan, Workers(1), "cpu")
    changed.folds = experiment.folds

    assert everything_fitted(changed, model, 0) == everything_fitted(experiment, model, 0)
    if method == "logistic":  # the same change does show where those subjects train
        assert everything_fitted(changed, model, 1) != everything_fitted(experiment, model, 1)
