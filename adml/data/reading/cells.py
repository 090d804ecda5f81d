"""What a header or a cell means, however it was typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from string import digits

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adml.errors import UserError

TEXT = pd.api.types.pandas_dtype("str")
MISSING = {"", ".", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "\\n"}
MISSING |= {"missing", "(blank)", "#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
# These are answers in a text column, and blanks in a column of numbers.
NO_NUMBER = MISSING | {"none", "nil", "unknown", "unk", "nd", "n.d.", "not done", "not available"}
BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_NEEDLESS_END = re.compile(r"^(-?\d+)\.0+$|([^\W\d])\.$")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = _FULL_WIDTH | dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f"))


def tidy(text: object) -> str:
    """Text without stray spaces, invisible marks or full-width forms."""
    return " ".join(unicodedata.normalize("NFC", str(text)).translate(_PLAIN).split())


def fold(text: object) -> str:
    """The form in which typed words are compared."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


@lru_cache(maxsize=2**16, typed=True)
def key(name: object) -> str:
    """The form in which headers are compared: letter case does not count, and a space is an underscore."""
    return fold(name).replace(" ", "_")


def matching(patterns: Iterable[str], columns: Iterable[str]) -> list[str]:
    """The columns that are named, outright or by a pattern with * in it."""
    exact = {key(pattern) for pattern in patterns}
    globs = [pattern for pattern in exact if "*" in pattern]
    return [c for c in columns if key(c) in exact or any(fnmatchcase(key(c), glob) for glob in globs)]


@lru_cache(maxsize=2**12)
def _unusual_number(text: str) -> float:
    text = fold(text)
    if text in NO_NUMBER:
        return np.nan
    if text in BOOLEANS:
        return BOOLEANS[text]
    text = re.sub(r"^'?([<>]=?|[≤≥])? ?| ?%$", "", text).replace("−", "-")
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)  # a spreadsheet's other formats for negatives
    return float(text) if re.match(NUMBER, text) else np.inf


def numeric_columns(frame: pd.DataFrame) -> np.ndarray:
    """Which columns have a numeric type. Each type is asked about once, however wide the frame."""
    kinds = frame.dtypes.tolist()
    numeric = set(filter(pd.api.types.is_numeric_dtype, set(kinds)))
    return np.array([kind in numeric for kind in kinds], dtype=bool)


def as_arrow(cells: np.ndarray | pd.Series) -> pa.Array:
    text = pa.array(pd.array(cells, dtype=TEXT, copy=False))
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def parse_numbers(cells: np.ndarray | pd.Series) -> np.ndarray:
    """Cells as floats: NaN where blank, infinite where they hold no finite number."""
    if isinstance(cells, pd.Series) and pd.api.types.is_numeric_dtype(cells.dtype):
        return cells.to_numpy(dtype=float, na_value=np.nan)
    text = as_arrow(cells)
    # Of the cells that end in a digit, Arrow casts just those that NUMBER matches, and trying is quicker.
    plain = pc.less(pc.binary_length(pc.ascii_rtrim(text, digits)), pc.binary_length(text))
    try:
        parsed = text.filter(plain).cast(pa.float64())
    except pa.ArrowInvalid:
        parsed = text.filter(plain := pc.match_substring_regex(text, NUMBER)).cast(pa.float64())
    numbers = np.full(len(text), np.nan)
    numbers[pc.indices_nonzero(plain).to_numpy()] = parsed.to_numpy()
    others = text.take(at := pc.indices_nonzero(pc.invert(plain))).dictionary_encode()
    meanings = np.array([_unusual_number(word) for word in others.dictionary.to_pylist()], float)
    numbers[at.to_numpy()] = meanings[others.indices.to_numpy()]
    return numbers


def not_a_number(column: object, where: str, value: object) -> UserError:
    return UserError(
        f"Column '{column}' needs finite numbers, but {where} holds '{tidy(value)[:40]}'. "
        "Correct it or leave it blank."
    )


def to_numbers(values: pd.Series) -> pd.Series:
    """A column as float64. Censored values such as '>1700' become their limit.

    An error names the row by its position, or by an index called "row".
    """
    numbers = parse_numbers(values)
    if (unreadable := np.flatnonzero(np.isinf(numbers))).size:
        row = values.index[unreadable[0]] if values.index.name == "row" else unreadable[0] + 1
        raise not_a_number(values.name, f"row {row}", values.iloc[unreadable[0]])
    return pd.Series(numbers, index=values.index, name=values.name)


def words(cells: Iterable[object]) -> list[str | None]:
    """Cells as stripped text, with None for blanks. 1.0 is '1', and 'AD.' is 'AD'."""
    raw = ["" if cell is None or cell is pd.NaT else str(cell) for cell in cells]
    clean = {text: _NEEDLESS_END.sub(r"\1\2", tidy(text)) for text in set(raw)}
    known = {text: word for text, word in clean.items() if word.casefold() not in MISSING}
    return list(map(known.get, raw))


def to_text(values: pd.Series) -> pd.Series:
    """A column as stripped text with NaN blanks."""
    if values.dtype != "str":
        return pd.Series(words(values.tolist()), index=values.index, name=values.name, dtype="str")
    codes, distinct = values.array.factorize()
    text = pd.array(words(distinct), dtype="str").take(codes, allow_fill=True)
    return pd.Series(text, index=values.index, name=values.name)


def one_spelling(text: pd.Series) -> pd.Series:
    """Words that differ only in letter case, all written in their commonest way."""
    counts = Counter(text.dropna().tolist())
    usual = {fold(word): word for word in sorted(counts, key=lambda word: (counts[word], word))}
    if len(usual) == len(counts):
        return text
    return text.map({word: usual[fold(word)] for word in counts}).astype("str")
