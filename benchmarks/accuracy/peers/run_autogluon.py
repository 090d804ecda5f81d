"""AutoGluon, in its own environment. Its settings are in catalog.py."""

import logging
from tempfile import TemporaryDirectory

import job
from autogluon.tabular import TabularPredictor


def fit_predict(X, y, X_test, settings):
    with TemporaryDirectory() as folder:
        predictor = TabularPredictor("label", path=f"{folder}/model", verbosity=0, **settings["predictor"])
        # By default it goes on without a model that fails, which would weaken it unseen.
        predictor.fit(X.assign(label=y), raise_on_model_failure=True, **settings["fit"])
        return predictor.predict_proba(X_test).sort_index(axis=1).to_numpy()


if __name__ == "__main__":
    logging.disable()  # or it says for every model that torch is absent. A failure still raises
    job.run(fit_predict, lambda settings: settings | {"fit": settings["fit"] | {"num_bag_folds": 2}})
