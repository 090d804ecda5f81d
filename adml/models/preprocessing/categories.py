"""Which columns are text, which of their categories are kept, and the code of each word."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from adml.data.building import crowds
from adml.data.reading.cells import DASHES, dash_is_an_answer, spelling, to_text
from adml.data.reading.numbers import limits_collide, parse
from adml.errors import UserError

MAX_CATEGORIES = 20

Codes = dict[str | float, int]


def codes_of(names: list[str]) -> Codes:
    """Each category's position, by its name and, where no other has it too, by its value as a number."""
    numbers = [_as_number(name) for name in names]
    codes: Codes = {name.casefold(): i for i, name in enumerate(names)}
    return codes | {n: i for i, n in enumerate(numbers) if n == n and numbers.count(n) == 1}


def _as_number(word: str) -> float:
    return float(word.replace(",", ".")) if re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", word) else np.nan


def code_of(word: str | None, codes: Codes) -> float:
    """A spreadsheet or a CSV parser turns the category 01 into 1."""
    if word is None:
        return np.nan
    return codes[word.casefold()] if word.casefold() in codes else codes.get(_as_number(word), np.nan)


def category_counts(values: pd.Series, is_text: bool, people: np.ndarray) -> pd.Series | None:
    """How many people have each category of a text column. None for numbers, even among stray words."""
    if values.dtype.kind in "mM":
        raise UserError(f"The column '{values.name}' holds dates or durations. Drop it, or make it a number.")
    is_text |= isinstance(values.dtype, pd.CategoricalDtype)
    if is_numeric_dtype(values) and not is_text:
        return None
    signs = dash_is_an_answer(map(spelling, values.unique()))
    text = to_text(values, DASHES if signs else ()).set_axis(people).dropna()
    is_text |= signs or (limits_collide(parse(text)) and text.nunique() <= MAX_CATEGORIES)
    numbers = pd.to_numeric(text.str.lstrip("<>= "), errors="coerce").notna()
    if not is_text and (text.empty or numbers.mean() > 0.8):
        return None
    usual = {name.casefold(): name for name in sorted(set(text), reverse=True)}
    return text.index.to_series().groupby(text.str.casefold().map(usual).to_numpy()).nunique()


def kept_categories(counts: pd.Series) -> list[str]:
    """A category that few people have teaches little, and might identify them."""
    return sorted(counts[counts >= crowds.CROWD].nlargest(MAX_CATEGORIES).index)
