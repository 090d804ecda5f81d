"""How like held-out subjects the generator's samples are: half the cohort fits it, over ten splits."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from adml import TabularDiffusion
from adml.data.load import load_cohort
from adml.evaluation.synthetic import fidelity
from adml.models.preprocessing.preprocessor import Preprocessing, Preprocessor
from adml.models.runtime import limited

HEADER = ["detection AUC", "train on synthetic", "train on real", "exact copies", "nearer to training"]


def halves(name: str, seed: int, test_size: float = 0.5) -> tuple:
    cohort = load_cohort(name)
    X, y = cohort.X[cohort.layout.columns], pd.Index(cohort.classes).get_indexer(cohort.y)
    return cohort.layout, *train_test_split(X, y, test_size=test_size, stratify=y, random_state=seed)


def judge(layout, train, held_out, y_train, y_held_out, made, y_made, seed: int) -> list[float]:
    """The figures in HEADER. Synthetic rows take held-out rows' blanks, or imputation would show."""
    table = Preprocessor.fit(train, layout, Preprocessing(clip=None))
    made = made[train.columns].mask(
        held_out.isna().sample(len(made), replace=True, random_state=seed).to_numpy()
    )
    real, held, synthetic = (
        fidelity.Sample(table.transform(table.encode(X)).astype(float), np.asarray(y), np.arange(len(y)))
        for X, y in ((train, y_train), (held_out, y_held_out), (made, y_made))
    )
    a, b = fidelity.matched([held, synthetic], np.random.default_rng(seed))
    return [
        fidelity.detection_auc(a.x, b.x, seed),
        fidelity.taught_auc(synthetic, held),
        fidelity.taught_auc(real, held),
        fidelity.copy_share(synthetic.x, real.x),
        fidelity.nearer_train_share(synthetic.x, real.x, held.x),
    ]


def one_split(name: str, seed: int) -> list[float]:
    layout, train, _, y_train, _ = data = halves(name, seed)
    return judge(
        *data, *TabularDiffusion(layout=layout, random_state=seed).fit(train, y_train).sample(1000), seed
    )


def main() -> None:
    with limited(1):
        rows = {
            name: np.mean([one_split(name, seed) for seed in range(10)], 0)
            for name in ("oasis1", "csf", "darwin")
        }
    print(f"| cohort | {' | '.join(HEADER)} |\n{'|---' * (len(HEADER) + 1)}|")
    for name, values in (rows | {"mean": np.mean(list(rows.values()), 0)}).items():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |")


if __name__ == "__main__":
    main()
