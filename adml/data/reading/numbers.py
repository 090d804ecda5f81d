"""Numbers as people write them: with separators, units, or a sign such as '<'."""

import re
from functools import lru_cache
from string import digits
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adml.data.reading.cells import BLANKS, NO_ANSWER, TEXT, cell_text, fold, tidy
from adml.errors import UserError

BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
ZERO_OR_BLANK = {"none", "nil"}
UNDETECTED_OR_BLANK = {"nd", "n.d.", "n.d", "n/d"}
NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
OTHER_MARK = {".": ",", ",": "."}

_STYLES = {
    mark: rf"^[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{thousands}'’ ][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"([eE][-+]?[0-9]+)?$"
    for mark, thousands in OTHER_MARK.items()
}
_PARTS = re.compile(
    r"(?P<sign>[<>]=?)? ?(?P<digits>[-+]?[.,]?\d[\d.,'’ ]*?(e[-+]?\d+)?)(?P<plus>\+)? ?"
    r"(?P<unit>%|°\w?|/?[^\W\d_][\w/^.·⋅* ]*)?"
)
_LIMIT = r"(the )?(l?lo[dq]|ulo[dq]|m?dl|ql|min|max|range|(lower |upper |detection )?limit.*|detection)"
_BELOW = re.compile(
    rf"(<=?|below|under) ?{_LIMIT}|bdl|bl[dq]|blo[dq]|bql|oor ?<|undetect\w+|no[nt].?detect\w*"
)
_ABOVE = re.compile(rf"(>=?|above|over) ?{_LIMIT}|adl|alq|aloq|oor ?>|saturated")
_SIGNS_IN_WORDS = {
    re.compile(r"(?:less than|below|under) (\d.*)"): "<",
    re.compile(r"(?:(?:more|greater|older) than|above|over) (\d.*)"): ">",
    re.compile(r"(\d+) (?:or|and) (?:less|fewer|below|under|younger)"): "<=",
    re.compile(r"(\d+) (?:or|and) (?:more|above|over|older)"): ">=",
}
_QUANTITY = r"[kdcmμunpf]?(g|l|mol|m|m\^?[23]|m?i?u|eq|s|v|hz|pa|bq)|cc|cells|copies|min"
_UNIT = re.compile(
    rf"({_QUANTITY})?(/({_QUANTITY}))*|%|°\w?|mmhg|bpm|lbs?|in|sec|seconds?|minutes?|h|hours?|days?|weeks?|"
    r"mo|months?|y|yrs?|years?( old)?|pts?|points?"
)
_FEW_WORDS = 50  # up to here, Python is quicker than setting up Arrow's regular expressions


class Written(NamedTuple):
    """One cell. '<LOD' has a sign, and no number."""

    number: float  # NaN for a blank; infinite where the cell holds no finite number
    sign: str = ""  # one of <, <=, > and >=
    unit: str = ""


class Parsed(NamedTuple):
    """A column. `words` lists the spellings of the cells at `rows`; all other cells are bare numbers."""

    numbers: np.ndarray  # each cell's `Written.number`
    rows: np.ndarray
    codes: np.ndarray  # for each of `rows`, its position in `words`
    words: list[str]
    has_comma: bool = False

    def rows_of(self, chosen: list[bool] | np.ndarray) -> np.ndarray:
        """The rows that hold the chosen ones of `words`."""
        return self.rows[np.asarray(chosen, dtype=bool)[self.codes]]


def unit_name(text: str) -> str:
    """A unit in one spelling: 'µg/L' is 'ug/l'."""
    return fold(text).replace("μ", "u").replace("mcg", "ug").replace("^", "").rstrip(".").replace(" ", "")


def is_unit(text: str) -> bool:
    return bool(text and _UNIT.fullmatch(unit_name(text)))


@lru_cache(maxsize=2**14)
def written(cell: str, decimal: str = ".") -> Written:
    text = fold(cell)
    if text in BLANKS or text in ZERO_OR_BLANK or text in UNDETECTED_OR_BLANK or NO_ANSWER.fullmatch(text):
        return Written(np.nan)
    if text in BOOLEANS:
        return Written(BOOLEANS[text])
    text = text.removeprefix("'").replace("−", "-").replace("≤", "<=").replace("≥", ">=")
    text = re.sub(r"(?<=[a-z]) ?\([^a-z]*\)$|(?<=\d)\*+$", "", text)  # as in '<LOD (0.5)' and '4.5*'
    for phrase, sign in _SIGNS_IN_WORDS.items():
        if worded := phrase.fullmatch(text):
            text = sign + worded[1]
    if _BELOW.fullmatch(text) or _ABOVE.fullmatch(text):
        return Written(np.inf, "<" if _BELOW.fullmatch(text) else ">")
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)  # a spreadsheet's other formats for negatives
    parts = _PARTS.fullmatch(text) if len(text) < 80 else None
    if not parts or not re.match(_STYLES[decimal], parts["digits"]):
        return Written(np.inf)
    number = float(re.sub(f"[{OTHER_MARK[decimal]}'’ ]", "", parts["digits"]).replace(",", "."))
    if not np.isfinite(number):
        return Written(np.inf)
    return Written(number, parts["sign"] or (">=" if parts["plus"] else ""), unit_name(parts["unit"] or ""))


def numeric_columns(frame: pd.DataFrame) -> np.ndarray:
    """Which columns have a numeric type. Each type is asked about once, however wide the frame."""
    kinds = frame.dtypes.tolist()
    numeric = set(filter(pd.api.types.is_numeric_dtype, set(kinds)))
    return np.array([kind in numeric for kind in kinds], dtype=bool)


def _plain(text: pa.Array, decimal: str) -> tuple[pa.Array, pa.Array]:
    """Which cells Arrow can cast as they are, and their values."""
    if decimal == ",":
        return (plain := pc.ascii_is_decimal(text)), text.filter(plain).cast(pa.float64())
    # Of the cells that end in a digit, Arrow casts just those that NUMBER matches, and trying is quicker.
    plain = pc.less(pc.binary_length(pc.ascii_rtrim(text, digits)), pc.binary_length(text))
    try:
        return plain, text.filter(plain).cast(pa.float64())
    except pa.ArrowInvalid:
        return (plain := pc.match_substring_regex(text, NUMBER)), text.filter(plain).cast(pa.float64())


def _with_marks(text: pa.Array, decimal: str) -> np.ndarray:
    """What `written` gives for cells of digits, points and commas."""
    valid = pc.match_substring_regex(text, _STYLES[decimal])
    plain = pc.replace_substring(pc.replace_substring(text.filter(valid), OTHER_MARK[decimal], ""), ",", ".")
    numbers = np.full(len(text), np.inf)
    numbers[valid.to_numpy(zero_copy_only=False)] = plain.cast(pa.float64()).to_numpy()
    return numbers


def parse(cells: np.ndarray | pd.Series, decimal: str = ".") -> Parsed:
    if isinstance(cells, pd.Series) and pd.api.types.is_numeric_dtype(cells.dtype):
        return Parsed(cells.to_numpy(dtype=float, na_value=np.nan, copy=True), np.arange(0), np.arange(0), [])
    cells = cells if cells.dtype == TEXT else np.array([cell_text(cell) for cell in cells], dtype=object)
    text = pa.array(pd.array(cells, dtype=TEXT, copy=False))
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    numbers = np.full(len(text), np.nan)
    plain, values = _plain(text, decimal)
    numbers[pc.indices_nonzero(plain).to_numpy()] = values.to_numpy()
    rows = pc.indices_nonzero(pc.invert(plain)).to_numpy().astype(np.int64)
    others = text.take(rows).dictionary_encode()
    has_comma = bool(len(rows) and pc.any(pc.match_substring(others.dictionary, ",")).as_py())
    if len(others.dictionary) > _FEW_WORDS:
        bare = pc.match_substring_regex(text.take(rows), r"^-?[0-9][0-9.,]{0,40}$")
        bare = bare.to_numpy(zero_copy_only=False)
        numbers[rows[bare]] = _with_marks(text.take(rows[bare]), decimal)
        others = text.take(rows := rows[~bare]).dictionary_encode()
    words, codes = others.dictionary.to_pylist(), others.indices.to_numpy()
    numbers[rows] = np.array([written(word, decimal).number for word in words], float)[codes]
    return Parsed(numbers, rows, codes, words, has_comma)


def parse_numbers(cells: np.ndarray | pd.Series) -> np.ndarray:
    """Cells as floats: NaN where blank, and infinite where it takes a cohort's recipe to read them.

    A censored value such as '>1700' is its limit, and '12%' is 12.
    """
    parsed = parse(cells)
    unsure = [written(word).unit not in ("", "%") for word in parsed.words]
    parsed.numbers[parsed.rows_of(unsure)] = np.inf
    if parsed.has_comma:
        parsed.numbers[["," in str(cell) for cell in cells]] = np.inf
    return parsed.numbers


def not_a_number(column: object, where: str, value: object) -> UserError:
    return UserError(
        f"Column '{column}' needs finite numbers, but {where} holds '{tidy(value)[:40]}'. "
        "Correct it or leave it blank."
    )


def to_numbers(values: pd.Series) -> pd.Series:
    """A column as float64. An error names the row by its position, or by an index called "row"."""
    numbers = parse_numbers(values)
    if (unreadable := np.flatnonzero(np.isinf(numbers))).size:
        row = values.index[unreadable[0]] if values.index.name == "row" else unreadable[0] + 1
        raise not_a_number(values.name, f"row {row}", values.iloc[unreadable[0]])
    return pd.Series(numbers, index=values.index, name=values.name)


def limits_collide(parsed: Parsed, decimal: str = ".") -> bool:
    """Whether a cell such as '<70' would equal another, such as '70' or '>=70', if read as its limit."""
    cells = [written(word, decimal) for word in parsed.words]
    for sign in ("<", ">"):
        signed = [cell.sign == sign and np.isfinite(cell.number) for cell in cells]
        if any(signed):
            rows = parsed.rows_of(signed)
            if np.isin(parsed.numbers[rows], np.delete(parsed.numbers, rows)).any():
                return True
    return False
