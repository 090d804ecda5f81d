"""The peers' test probabilities for each fold. They share no code with adml's models."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

AUTOGLUON = ["autogluon.tabular[lightgbm]==1.6.*", "xgboost-cpu"]
SCIKIT_LEARN = {
    "L1 logistic": GridSearchCV(
        LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0),
        {"C": np.geomspace(0.01, 10, 10)},
        scoring="neg_log_loss",
    ),
    "histogram boosting": HistGradientBoostingClassifier(random_state=0),
    "RBF SVM": CalibratedClassifierCV(
        GridSearchCV(SVC(), {"C": [0.3, 1, 3, 10]}, scoring="roc_auc"), ensemble=False
    ),
    "random forest": RandomForestClassifier(500, random_state=0),
}


def scikit_learn(name, X, y, folds) -> list:
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = make_pipeline(columns, SCIKIT_LEARN[name])
    return [model.fit(X.iloc[f.train], y[f.train]).predict_proba(X.iloc[f.test]).tolist() for f in folds]


def autogluon(X, y, folds) -> list:
    python, ready = Path("autogluon/bin/python"), Path("autogluon/ready")
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", "autogluon"], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *AUTOGLUON], check=True, stdout=sys.stderr)
        ready.touch()
    X.assign(label=y).to_csv("table.csv", index=False)
    Path("folds.json").write_text(json.dumps([[fold.train.tolist(), fold.test.tolist()] for fold in folds]))
    script = Path(__file__).with_name("autogluon_peer.py")
    subprocess.run([python, script, "table.csv", "folds.json", "out.json"], check=True, stdout=sys.stderr)
    return json.loads(Path("out.json").read_text())


def all_peers(cohort, y, folds, key: str) -> dict[str, list]:
    """Kept in the working folder under `key`, since they do not change with adml."""
    found, X = {}, cohort.X[cohort.layout.columns]
    for name in [*SCIKIT_LEARN, "AutoGluon"]:
        if not (path := Path(f"{key} {name}.json")).exists():
            path.write_text(
                json.dumps(
                    scikit_learn(name, X, y, folds) if name in SCIKIT_LEARN else autogluon(X, y, folds)
                )
            )
        found[name] = json.loads(path.read_text())
    return found
