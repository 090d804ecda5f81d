"""How the time of a fit grows with the subjects: python -m benchmarks.growth [COLUMNS ...]

On the simulated tables of benchmarks.commands, in CPU seconds on one thread. Each model has one member.
Scoring is timed by the clock, on all cores, with that member of the larger fit taken five times.
"""

import sys
import time

from adml.engine.plan import DEFAULT_MODELS
from adml.process import collect_less
from benchmarks.accuracy.models import create_models, fit_predict, warm_up
from benchmarks.commands import table

SUBJECTS = (1237, 12370)


def fit_seconds(models: dict, n: int, d: int) -> dict[str, float]:
    frame = table(n, d)
    X, y = frame.drop(columns=["id", "dx"]), frame["dx"].to_numpy()
    return {label: seconds for label, (_, seconds) in fit_predict(models, X, y, X[:1]).items()}


def scoring_seconds(model, new) -> float:
    model.restore(model.state_ | {"members": model.state_["members"] * 5})
    start = time.perf_counter()
    model.predict_proba(new)
    return time.perf_counter() - start


def main() -> None:
    collect_less()
    models = {k: model.set_params(bagging__splits=1) for k, model in create_models(DEFAULT_MODELS, 0).items()}
    warm_up(models)
    print(f"| model | columns | {SUBJECTS[0]:,} subjects | {SUBJECTS[1]:,} | growth | scoring 10,000 |")
    print("|---" * 6 + "|")
    for d in map(int, sys.argv[1:] or (300, 2000)):
        small, large = (fit_seconds(models, n, d) for n in SUBJECTS)
        new = table(10_000, d, seed=1)
        for label, model in models.items():
            fits = f"{small[label]:.1f} s | {large[label]:.1f} s | {large[label] / small[label]:.1f}x"
            print(f"| {label} | {d:,} | {fits} | {scoring_seconds(model, new):.1f} s |", flush=True)


if __name__ == "__main__":
    main()
