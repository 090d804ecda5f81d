"""The rows that a join or a blank label keeps out of the cohort, read by the cohort's own recipe."""

import numpy as np
import pandas as pd

from adml.data.building.features import Features
from adml.data.building.rows.first_visits import first_visits
from adml.data.building.rows.subjects import Items, eligible_rows, keeps_first_visits
from adml.data.extra import ExtraSubjects
from adml.data.plausible import CODES
from adml.data.reading.cells import fold
from adml.data.reading.raw_table import RawTable
from adml.data.recipe import Recipe
from adml.data.spec import CohortSpec


def _unscored(
    everyone: RawTable, scored: RawTable, spec: CohortSpec, items: Items, recipe: Recipe
) -> RawTable:
    """They pass the filters that the scored rows do. Nothing is asked about them."""
    table = eligible_rows(everyone, spec, items, Recipe(source=recipe.source), [], keep_unlabelled=True)
    classes = {fold(name): name for name in scored.keys["label"].unique()}
    label = table.keys["label"].map(lambda name: classes.get(fold(name)), na_action="ignore")
    by = "person" if keeps_first_visits(table, spec) else "row"
    wanted = ~table.keys[by].isin(scored.keys[by]) & (label.notna() | table.keys["label"].isna())
    table = table.with_keys(label=label).take(np.flatnonzero(wanted))
    labelled = table.keys["label"].notna()
    if by == "row" or table.keys["person"][labelled].is_unique:
        return table
    first = first_visits(table.take(np.flatnonzero(labelled)), spec.visit_order, [])[0]
    return table.take(np.flatnonzero(~labelled | table.keys["row"].isin(first.keys["row"])))


def _recoded(table: RawTable, recipe: Recipe) -> pd.DataFrame:
    """A word that the scored rows never had is blank here, as is a likely code beyond their range."""
    X = recipe.recoded(table, {name: name for name in (*recipe.numbers, *recipe.texts)}, strict=False)
    for column in recipe.ends.keys() - recipe.possible.keys():
        if (coded := X[column].isin(CODES) & ~X[column].between(*recipe.ends[column])).any():
            X[column] = X[column].mask(coded)
    return X


def extra_subjects(
    everyone: RawTable, scored: RawTable, X: pd.DataFrame, features: Features, spec: CohortSpec, items: Items
) -> ExtraSubjects:
    """`X` holds the features of `scored`. Their people's codes follow the order in which they appear."""
    if not len(table := _unscored(everyone, scored, spec, items, features.recipe)):
        return ExtraSubjects()
    columns = features.layout.columns
    rows = _recoded(table, features.recipe)[columns + [features.layout.site] * bool(features.layout.site)]
    ours, theirs = (pd.util.hash_pandas_object(each[sorted(columns)], index=False) for each in (rows, X))
    label = table.keys["label"].astype(object).where(table.keys["label"].notna(), None).to_numpy()
    people = pd.factorize(pd.concat([scored.keys["person"], table.keys["person"]]))[0][len(scored) :]
    # A copy of a scored row would train the models that test it.
    kept = np.flatnonzero(rows[columns].notna().any(axis=1) & ~ours.isin(theirs))
    ids = table.keys["id"].to_numpy(dtype=str)
    order = np.lexsort((ids[kept], label[kept].astype(str), ours.to_numpy()[kept]))
    return ExtraSubjects(rows, label, people, ids).take(kept[order])
