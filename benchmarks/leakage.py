"""graph_fusion on pure noise, as it is and with a generator that has seen the test subjects."""

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from adml import GraphFusionClassifier
from adml.evaluation.metrics import auc
from adml.models.runtime import limited

SEEDS, SUBJECTS, COLUMNS = 5, 300, 100


def cross_validated(seed: int, labels: str, *, leak: bool) -> float:
    rng = np.random.default_rng(seed)
    X, y = pd.DataFrame(rng.normal(size=(SUBJECTS, COLUMNS))), rng.permutation(np.arange(SUBJECTS) % 2)
    model = GraphFusionClassifier(random_state=seed).updated(
        {"bagging": {"splits": 1}, "encoder": {"labels": labels}}
    )
    generator = model.steps()[0].needs[0]
    on_everyone = model.prepare(X, y).states([generator], 0, {}) if leak else []
    found = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
        data = model.prepare(X.iloc[train], y[train])
        model.fit_prepared(data, {generator.key(data.root): dict(enumerate(on_everyone))})
        found.append(auc(y[test], model.predict_proba(X.iloc[test])))
    return float(np.mean(found))


def main() -> None:
    print(f"| generator fitted | labels | mean AUC ± SD over {SEEDS} seeds |\n|---|---|---|")
    for labels, leak in (("teacher", False), ("own", False), ("own", True)):
        with limited(1):
            found = [cross_validated(seed, labels, leak=leak) for seed in range(SEEDS)]
        where = "on all subjects first" if leak else "inside the fold"
        print(f"| {where} | {labels} | {np.mean(found):.3f} ± {np.std(found, ddof=1):.3f} |")


if __name__ == "__main__":
    main()
