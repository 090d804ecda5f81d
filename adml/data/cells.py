"""What a header or a cell means, however it was typed."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adml.errors import UserError

# "none" and "unknown" are answers in a text column, and blanks in a column of numbers.
MISSING = {"", ".", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "\\n"}
MISSING |= {"missing", "(blank)", "#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
NO_NUMBER = MISSING | {"none", "nil", "unknown", "unk", "nd", "n.d.", "not done", "not available"}
BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


def tidy(text: object) -> str:
    """Text without stray or invisible spaces."""
    return " ".join(unicodedata.normalize("NFC", str(text)).translate(_INVISIBLE).split())


def key(name: object) -> str:
    """The form in which headers are compared: letter case, spaces and underscores do not count."""
    return tidy(name).casefold().replace(" ", "_")


def _unusual_number(text: str) -> float:
    """A cell that is not a plain number. Infinity stands for 'cannot be read'."""
    text = tidy(text).casefold()
    if text in NO_NUMBER:
        return np.nan
    if text in BOOLEANS:
        return BOOLEANS[text]
    text = re.sub(r"^'?([<>]=?|[≤≥])? ?", "", text).replace("−", "-")
    text = re.sub(r" ?%$", "", text)
    return float(text) if re.match(NUMBER, text) else np.inf


def parse_numbers(cells: np.ndarray | pd.Series) -> np.ndarray:
    """Cells as floats: NaN where blank, infinite where they hold no finite number."""
    if isinstance(cells, pd.Series) and pd.api.types.is_numeric_dtype(cells.dtype):
        return cells.to_numpy(dtype=float, na_value=np.nan)
    text = pa.array(pd.array(cells, dtype="str"))
    encoded = (text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text).dictionary_encode()
    words = encoded.dictionary
    plain = pc.match_substring_regex(words, NUMBER).to_numpy(zero_copy_only=False)
    numbers = np.full(len(words) + 1, np.nan)
    numbers[:-1][plain] = words.filter(plain).cast(pa.float64()).to_numpy()
    numbers[:-1][~plain] = [_unusual_number(word) for word in words.filter(~plain).to_pylist()]
    return numbers[encoded.indices.fill_null(len(words)).to_numpy()]


def place(index: pd.Index, position: int) -> str:
    """Where a row is. Tables read from a file have its name on their index, and its row numbers in it."""
    if str(index.name).startswith("row of "):
        return f"row {index[position]} of {str(index.name).removeprefix('row of ')}"
    return f"row {position + 1}"


def not_a_number(column: object, where: str, value: object) -> UserError:
    return UserError(
        f"Column '{column}' needs numbers, but {where} holds '{str(value)[:40]}'. Correct it or leave it blank."
    )


def to_numbers(values: pd.Series) -> pd.Series:
    """A column as float64. Censored values such as '>1700' become their limit."""
    numbers = parse_numbers(values)
    for row in np.flatnonzero(np.isinf(numbers))[:1]:
        raise not_a_number(values.name, place(values.index, row), values.iloc[row])
    return pd.Series(numbers, index=values.index, name=values.name)


def word(cell: object) -> str | None:
    """One cell as text, or None if it is blank."""
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return None
    text = tidy(cell)
    if text.casefold() in MISSING:
        return None
    return text.rstrip("0").removesuffix(".") if re.fullmatch(r"-?(0|[1-9]\d*)\.\d*0", text) else text


def to_text(values: pd.Series) -> pd.Series:
    """A column as stripped text with NaN blanks. 1 and 1.0 are both '1'."""
    codes, cells = pd.factorize(values.astype("str"))
    words = pd.array([*map(word, cells.tolist()), None], dtype="str")
    return pd.Series(words.take(codes), index=values.index, name=values.name)


def one_spelling(text: pd.Series) -> pd.Series:
    """Words that differ only in letter case, all written in their commonest way."""
    counts = Counter(text.dropna().tolist())
    usual = {w.casefold(): w for w in sorted(counts, key=lambda w: (counts[w], w))}
    if len(usual) == len(counts):
        return text
    return text.map({w: usual[w.casefold()] for w in counts}).astype("str")
