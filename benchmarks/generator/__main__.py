"""adml's generator beside its peers: python -m benchmarks.generator TABLE.csv ... [--peers PYTHON]

Half of each table fits every generator, and their samples are judged against the other half. PYTHON is an
interpreter that has arfpy and ForestDiffusion; without it, only adml and its own copula are measured.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from adml.evaluation.privacy.generator import membership_auc
from adml.evaluation.synthetic import fidelity
from adml.evaluation.synthetic.distances import standardised
from adml.models.runtime import limited
from benchmarks.generator.halves import Halves, Made
from benchmarks.generator.peers import PEERS


def detection_auc(real: np.ndarray, made: np.ndarray, seed: int) -> float:
    """A stronger forest than the report's, on all held-out rows."""
    is_made = np.arange(len(real) + len(made)) >= len(real)
    forest = RandomForestClassifier(100, min_samples_leaf=2, random_state=seed)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    p = cross_val_predict(forest, np.vstack([real, made]), is_made, cv=folds, method="predict_proba")
    return roc_auc_score(is_made, p[:, 1])


def judged(halves: Halves, made: Made) -> dict[str, float]:
    """On as many synthetic rows as were held out."""
    n = len(halves.held_out)
    _, train, held_out, x = standardised(
        np.vstack([halves.train, halves.held_out]), halves.train, halves.held_out, made.x[:n]
    )
    teacher, pupils = (
        fidelity.Sample(rows, y, np.arange(len(y)))
        for rows, y in ((x, made.y[:n]), (held_out, halves.y_held_out))
    )
    return {
        "detection AUC": detection_auc(held_out, x, halves.seed),
        "nearer to training": fidelity.nearer_train_share(x, train, held_out),
        "membership AUC": membership_auc(train, held_out, x, seed=halves.seed),
        "train on synthetic": fidelity.taught_auc(teacher, pupils),
        "CPU seconds": made.seconds,
    }


def samples(halves: Halves, python: str | None) -> dict[str, Made]:
    asked, picked = halves.ours()
    return {
        "adml": asked,
        "adml, picked from a larger sample": picked,
        "adml's copula alone": halves.ours(denoiser="gaussian")[0],
        **{name: halves.peer(name, python) for name in (PEERS if python else ())},
        "the training rows": Made(halves.train, halves.y_train, np.nan),
    }


def print_table(frame: pd.DataFrame) -> None:
    print(f"\n| | {' | '.join(frame.columns)} |\n{'|---' * (frame.shape[1] + 1)}|")
    for name, row in frame.iterrows():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    given, rows = parser.parse_args(), []
    with limited(1):
        for path in given.tables:
            for halves in (Halves.of(path, seed) for seed in given.seeds):
                for name, made in samples(halves, given.peers).items():
                    rows.append(
                        {"table": path.name.partition(".")[0], "generator": name} | judged(halves, made)
                    )
    by_table = pd.DataFrame(rows).groupby(["generator", "table"], sort=False).mean()
    print_table(by_table.groupby("generator", sort=False).mean())
    for measure in ("detection AUC", "membership AUC"):
        print(f"\n{measure}")
        print_table(by_table[measure].unstack("generator", sort=False))


if __name__ == "__main__":
    main()
