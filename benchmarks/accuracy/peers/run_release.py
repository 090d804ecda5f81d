"""`stacked_fusion` of the checkout of adml that PYTHONPATH names."""

import os
from functools import cache
from pathlib import Path

import job

import adml
from adml.data.load import load_cohort


@cache
def layout_of(cohort: str | None):
    return load_cohort(cohort).layout if cohort else None


def fit_predict(X, y, X_test, settings):
    model = adml.StackedFusionClassifier(layout=layout_of(settings["cohort"]))
    return model.set_params(**settings["parameters"]).fit(X, y).predict_proba(X_test)


def warm_up(settings):
    layout_of(settings["cohort"])  # reading the cohort is no part of a fit
    return {"cohort": None, "parameters": settings["parameters"] | {"bagging__splits": 1}}


if __name__ == "__main__":
    if not Path(adml.__file__).is_relative_to(os.environ["PYTHONPATH"]):
        raise SystemExit(f"adml was imported from {adml.__file__}, and not from {os.environ['PYTHONPATH']}.")
    job.run(fit_predict, warm_up)
