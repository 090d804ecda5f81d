"""How the time of a fit grows with the subjects: python -m benchmarks.growth [COLUMNS ...]

On the simulated tables of benchmarks.commands, in CPU seconds on one thread. Each model has one member.
"""

import sys

from adml.engine.plan import DEFAULT_MODELS
from adml.process import collect_less
from benchmarks.accuracy.models import create_models, fit_predict, warm_up
from benchmarks.commands import table

SUBJECTS = (1237, 12370)


def fit_seconds(models: dict, n: int, d: int) -> dict[str, float]:
    frame = table(n, d)
    X, y = frame.drop(columns=["id", "dx"]), frame["dx"].to_numpy()
    return {label: seconds for label, (_, seconds) in fit_predict(models, X, y, X[:1]).items()}


def main() -> None:
    collect_less()
    models = {k: model.set_params(bagging__splits=1) for k, model in create_models(DEFAULT_MODELS, 0).items()}
    warm_up(models)
    print(f"| model | columns | {SUBJECTS[0]:,} subjects | {SUBJECTS[1]:,} | growth |\n|---|---|---|---|---|")
    for d in map(int, sys.argv[1:] or (300, 2000)):
        small, large = (fit_seconds(models, n, d) for n in SUBJECTS)
        for label in models:
            growth = large[label] / small[label]
            print(
                f"| {label} | {d:,} | {small[label]:.1f} s | {large[label]:.1f} s | {growth:.1f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
