"""Why a subject has their risk: what each value adds to its log-odds, against the cohort's usual values."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from adml.data.layout import Layout
from adml.errors import UserError
from adml.evaluation.shapley import contributions
from adml.models.base import Classifier
from adml.serving.cautions import Screened

Level = Literal["item", "domain", "modality"]
LEVELS = ("item", "domain", "modality")
BASELINE, NO_ANSWER = "(baseline)", "(no answer)"
MAX_CANDIDATES = 500  # blank columns that are tried one by one


class Reasons(NamedTuple):
    """Of one subject."""

    baseline: float  # the log-odds with usual values in place of all that is known
    by_column: np.ndarray


def reasons_for(model: Classifier, raw: np.ndarray) -> Reasons:
    """`raw` is one row. Its blanks stay blank and add nothing, unless they stand for low values."""
    x, usual = model.preprocessor_.transform(np.stack([raw, np.full_like(raw, np.nan)]))
    (blank,) = ~model.preprocessor_.known_features(raw[None]) & ~model.preprocessor_.read_as_low(raw[None])
    usual[blank] = x[blank]

    def log_odds(X: np.ndarray) -> np.ndarray:
        logits = model.predictor.logits(X, np.broadcast_to(raw, (len(X), len(raw))))
        return model.target_.log_odds(logits.mean(0))

    return Reasons(*contributions(log_odds, x, usual, model.preprocessor_.source))


def parts_of(layout: Layout, level: str) -> list[str]:
    """Each column's part. A column in no domain goes by its modality, and one in several by the first."""
    if level not in LEVELS:
        raise UserError(f"'by' cannot be {level!r}. Choose from {', '.join(LEVELS)}.")
    parts = []
    for modality in layout.modalities:
        domains = {node: name for name, nodes in reversed(modality.domains.items()) for node in nodes}
        for node, columns in modality.nodes.items():
            group = domains.get(node, modality.name) if level == "domain" else modality.name
            parts += columns if level == "item" else [group] * len(columns)
    return parts


def table(
    model: Classifier, rows: pd.DataFrame, screened: Screened, reasons: list[Reasons | None], level: str
) -> pd.DataFrame:
    """`part`, `value` and `contribution`, largest first after the baseline, indexed by the row's position."""
    part, names = pd.factorize(np.array(parts_of(model.preprocessor_.layout, level), dtype=object))
    cells, lines = rows[model.preprocessor_.columns].to_numpy(dtype=object), list[tuple]()
    for i, each in enumerate(reasons):
        if each is None:
            lines.append((i, NO_ANSWER, "; ".join(screened.warnings[i]), np.nan))
            continue
        known, sums = ~np.isnan(screened.raw[i]), np.bincount(part, each.by_column)
        values = np.where(known, cells[i], np.nan)
        if level != "item":
            values = np.array(
                [f"{k:.0f} of {n} known" for k, n in zip(np.bincount(part, known), np.bincount(part))]
            )
        lines.append((i, BASELINE, None, each.baseline))
        lines += [(i, names[k], values[k], sums[k]) for k in np.argsort(-np.abs(sums), kind="stable")]
    frame = pd.DataFrame(lines, columns=["position", "part", "value", "contribution"], dtype=object)
    return frame.astype({"position": int, "contribution": float}).set_index("position")


def worth_measuring(model: Classifier, raw: np.ndarray) -> dict[str, float]:
    """The modalities and single values that a row lacks, each with the share of the doubt that it would lift.

    That doubt is the variance that all its blanks would add to the log-odds. The largest share comes first.
    """
    preprocessor, blank = model.preprocessor_, np.isnan(raw)
    if not (model.predictor.knowledge and blank.any()):
        return {}
    has = preprocessor.modalities_in(raw[None])[0]
    tests = {
        m.name: preprocessor.modality_of == k
        for k, m in enumerate(preprocessor.layout.modalities)
        if not has[k]
    }
    for j in np.flatnonzero(blank & has[preprocessor.modality_of])[:MAX_CANDIDATES]:
        tests[preprocessor.columns[j]] = np.arange(len(raw)) == j
    now, *after = model.predictor.unseen(
        np.stack([raw, *(np.where(cells, 0, raw) for cells in tests.values())])
    )[0]
    shares = {name: float(np.clip(1 - left / now, 0, 1)) for name, left in zip(tests, after) if now > 0}
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
