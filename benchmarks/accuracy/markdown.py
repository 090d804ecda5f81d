"""The two tables of results. `scores` has `table`, `model`, `repeat`, `auc`, `log_loss` and `seconds`."""

import pandas as pd

from benchmarks.accuracy.tables import SUITE

SHOWN = ("stacked_fusion", "graph_fusion", "mffgcn", "logistic", "autogluon", "release")
TIMED = ("stacked_fusion", "autogluon", "release")


def _means(scores: pd.DataFrame, measure: str) -> pd.DataFrame:
    """(tables, models): the mean over repeats."""
    return scores.pivot_table(measure, "table", "model", sort=False)


def _markdown(corner: str, columns: dict[str, pd.Series]) -> str:
    rows = [[corner, *columns], ["---"] * (len(columns) + 1), *pd.DataFrame(columns).itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _difference(gaps: pd.Series) -> str:
    return f"{gaps.mean():+.4f}" + (f" ± {gaps.sem():.4f}" if len(gaps) > 1 else "")


def by_table(scores: pd.DataFrame) -> str:
    auc, seconds = _means(scores, "auc"), _means(scores, "seconds")
    shown = [model for model in SHOWN if model in auc] or list(auc)
    columns = {model: auc[model].map("{:.4f}".format) for model in shown}
    columns |= {f"{model} CPU s": seconds[model].map("{:.0f}".format) for model in TIMED if model in seconds}
    return _markdown("AUC", columns)


def by_model(scores: pd.DataFrame) -> str:
    auc = _means(scores, "auc")
    suite, groups = auc[auc.index.isin(SUITE)], {f"all {len(auc)}": auc}
    if 0 < len(suite) < len(auc):
        groups = {f"suite's {len(suite)}": suite} | groups
    columns = {f"mean AUC, {name}": group.mean().map("{:.4f}".format) for name, group in groups.items()}
    if "autogluon" in auc:
        for name, group in groups.items():
            gaps = group.sub(group["autogluon"], axis=0).apply(_difference)
            columns[f"less autogluon ± SE, {name}"] = gaps.mask(gaps.index == "autogluon", "")
    columns["mean log loss"] = _means(scores, "log_loss").mean().map("{:.3f}".format)
    columns["total CPU s"] = _means(scores, "seconds").sum().map("{:.1f}".format)
    return _markdown("model", columns)
