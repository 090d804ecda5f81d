"""Four usual scikit-learn models, on median-filled, standardised and one-hot columns."""

import job
import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, label_binarize
from sklearn.svm import SVC


def auc_of_margins(model, X, y) -> float:
    """One against the rest. scikit-learn's own scorer needs probabilities beyond two classes."""
    return roc_auc_score(label_binarize(y, classes=model.classes_), model.decision_function(X))


MODELS = {
    "l1_logistic": GridSearchCV(
        OneVsRestClassifier(LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)),
        {"estimator__C": np.geomspace(0.01, 10, 10)},
        scoring="neg_log_loss",
        error_score="raise",
    ),
    "histogram_boosting": HistGradientBoostingClassifier(random_state=0),
    "rbf_svm": CalibratedClassifierCV(
        GridSearchCV(SVC(), {"C": [0.3, 1, 3, 10]}, scoring=auc_of_margins, error_score="raise"),
        ensemble=False,
    ),
    "random_forest": RandomForestClassifier(500, random_state=0),
}


def fit_predict(X, y, X_test, settings):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, MODELS[settings["model"]]).fit(X, y).predict_proba(X_test)


if __name__ == "__main__":
    job.run(fit_predict)
