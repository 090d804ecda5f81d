"""New data may leave out a whole modality or table, or an unused column. Any other is likely a slip."""

from difflib import get_close_matches

import pandas as pd

from adml.data.reading.cells import key
from adml.data.recipe import Recipe
from adml.models.preprocessing.preprocessor import Preprocessor


def with_absent_tables(rows: pd.DataFrame, preprocessor: Preprocessor, recipe: Recipe) -> pd.DataFrame:
    """Recoded rows, with blank columns for those. None is added for one that seems misspelt."""
    layout, present = preprocessor.layout, set(rows.columns.tolist())
    if not (absent := [column for column in layout.columns if column not in present]):
        return rows
    by_key = {key(column): column for column in layout.columns}
    groups = [set(modality.columns) for modality in layout.modalities]
    tables = [{*map(key, [*t.columns, *t.measures, *t.rename.values()])} for t in recipe.source.tables]
    for names in tables if len(tables) > 1 else ():
        its_own = names.difference(*(other for other in tables if other is not names))
        groups.append({by_key[name] for name in its_own & by_key.keys()})
    groups += [{name} for name, how in recipe.derived.items() if not {how[0], how[2]} & present]
    strangers = list(set(map(key, present)).difference(by_key, *tables))
    if len(absent) == len(by_key):
        return rows
    lacking = set().union(
        *(g for g in groups if not g & present and not any(_resembles(c, strangers) for c in g))
    )
    lacking.update(preprocessor.left_out)
    return rows.reindex(columns=[*rows.columns, *(column for column in absent if column in lacking)])


def _resembles(column: str, strangers: list[str]) -> bool:
    name = key(column)
    return any(name in other.split("_") for other in strangers) or bool(
        get_close_matches(name, strangers, 1, 0.75)
    )
