"""The raw columns that a model needs: an empty table of them, and what each one takes."""

import math

import pandas as pd

from adml.csv_output import csv_text
from adml.data.reading.cells import key
from adml.data.recipe import Recipe
from adml.data.studies.regions import freesurfer_corner
from adml.serving.base import Served


def template(model: Served) -> bytes:
    """A CSV file with a header and no rows."""
    text = csv_text(pd.DataFrame(columns=list(needed(model))))
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark to see UTF-8


def needed(model: Served) -> dict[str, str]:
    """Header -> what it takes, for one table that stands for all of training's. Any id comes first."""
    recipe = model.recipe
    names = [
        raw
        for name in model.preprocessor.inputs
        for raw in (recipe.derived[name][::2] if name in recipe.derived else [name])
    ]
    columns = {_header(name, recipe): takes(name, model) for name in names}
    if id_column := _id_column(recipe, names):
        return {_header(id_column, recipe): "the subject's id, which only labels the answer"} | columns
    return columns


def takes(name: str, model: Served) -> str:
    """In plain words, the values that belong in a column."""
    preprocessor = model.preprocessor
    if preprocessor.settings.combat and name == preprocessor.layout.site:
        return f"the site, one of: {_listed(preprocessor.state['combat']['sites'])}"
    if name in preprocessor.left_out:
        return "nothing: too few people had it, so it is not used"
    if categories := preprocessor.categories.get(name):
        return f"one of: {_listed(categories)}"
    if word := preprocessor.state["covariates"].get(name, {}).get("word"):
        return f"a category, spelt as in training, such as '{word}'"
    return "a category" if name in preprocessor.categories else _number(name, model.recipe)


def _number(name: str, recipe: Recipe) -> str:
    units = [unit for unit, factor in recipe.units.get(name, {}).items() if unit and factor == 1]
    text = f"a number in {units[0]}" if units else "a number"
    text += ", with a decimal comma" * (name in recipe.commas)
    if name in recipe.ends:
        (low, high), (least, most) = recipe.ends[name], recipe.possible.get(name, (-math.inf, math.inf))
        text += f", usually from {max(low, least):.10g} to {min(high, most):.10g}"
    meanings = recipe.values.get(name, {})
    text += "".join(f"; '{typed}' counts as {value}" for typed, value in meanings.items() if value)
    blanks = [f"{code:.10g}" for code in recipe.missing.get(name, [])]
    blanks += [f"'{typed}'" for typed, value in meanings.items() if not value]
    return text + (f"; read as blank: {', '.join(blanks)}" if blanks else "")


def _listed(words: list[str]) -> str:
    return ", ".join(f"'{word}'" for word in words if word)


def _header(name: str, recipe: Recipe) -> str:
    """The model's name for a column, unless the cohort's `rename:` would turn that into another."""
    renames = {key(old): (old, new) for table in recipe.source.tables for old, new in table.rename.items()}
    if key(name) not in renames:
        return name
    return next((old for old, new in renames.values() if key(new) == key(name)), name)


def _id_column(recipe: Recipe, names: list[str]) -> str | None:
    """The cohort's own, or else that of the table with most of these columns, by which a new one is read."""
    source, wanted = recipe.source, set(map(key, names))
    if source.id or not source.tables:
        return source.id
    nearest = max(source.tables, key=lambda t: len(wanted & set(map(key, [*t.columns, *t.measures]))))
    return source.tables[0].id if freesurfer_corner(nearest.columns) else nearest.id
