"""From a name or a file to a cohort."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from adml.data.builtin import BUILT_IN, built_in
from adml.data.cohort import Cohort, safe_name
from adml.data.layout import Layout
from adml.data.recipe import Recipe


def load_cohort(
    source: str,
    *,
    label: str | None = None,
    positive: str | None = None,
    id: str | None = None,
    site: str | None = None,
    exclude: Sequence[str] = (),
    allow: Sequence[str] = (),
) -> Cohort:
    if source in BUILT_IN:
        return built_in(source)
    table = pd.read_csv(source, dtype={label: str, id: str, site: str}).dropna(subset=label)
    y = table[label].to_numpy(dtype=str)
    ids = np.asarray(table[id] if id else table.index + 1, dtype=str)
    X = table.drop(columns=[label, *exclude, *([id] if id else [])])
    X = X.astype(dict.fromkeys(X.select_dtypes(["integer", "bool"]), float))
    classes = tuple(
        sorted(set(y.tolist()), key=lambda c: (c == positive, c not in ("CN", "Control"), c == "AD", c))
    )
    layout = Layout.flat([c for c in X if c != site], site)
    return Cohort(
        safe_name(Path(source).stem), X, y, classes, ids, ids, layout, X[[]], Recipe.of(X, id)
    ).canonical()
