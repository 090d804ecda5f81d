"""Runs in AutoGluon's own environment: TABLE.csv FOLDS.json OUT.json."""

import json
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from autogluon.tabular import TabularPredictor

warnings.simplefilter("ignore")
table, predictions = pd.read_csv(sys.argv[1]), []
for train, test in json.loads(Path(sys.argv[2]).read_text()):
    with TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            "label", eval_metric="log_loss", path=f"{folder}/model", verbosity=0
        ).fit(
            table.iloc[train],
            hyperparameters={name: {} for name in ("GBM", "XGB", "RF", "XT", "LR")},
            num_bag_folds=5,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        predictions.append(predictor.predict_proba(table.iloc[test]).to_numpy().tolist())
Path(sys.argv[3]).write_text(json.dumps(predictions))
