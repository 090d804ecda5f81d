"""Headers and words, however they were typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

import pandas as pd

TEXT = pd.api.types.pandas_dtype("str")
DASHES = {"-", "–", "—", "−"}
BLANKS = {"", ".", "--", "---", "?", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "\\n", *DASHES}
BLANKS |= {"missing", "(blank)", "#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
BLANKS |= {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_"}  # Stata's and SAS's
# These say why a number or a label is absent. Among categories, they are answers.
NO_ANSWER = re.compile(
    r"unk(nown)?|refus(ed|al)|declined|pending|awaiting.*|tb[acd]|qns|missing .*|(system )?missing|"
    r"not (yet )?(done|available|applicable|assessed|known|tested|measured|recorded|collected|determined)|"
    r"not (yet )?(diagnosed|administered|reported|stated|answered|asked)|no (data|answer|sample|response)|"
    r"(do not|don['’]?t) know|undetermined|unavailable|untested|inapplicable|prefers? not to \w+|n/?k|\?+"
)
_NEEDLESS_END = re.compile(r"^(-?\d+)\.0+$|([^\W\d])\.$")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = _FULL_WIDTH | dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f"))
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
_PLUS = re.compile(r"\(?(\++|\+/?-|±)\)?")
_GRADED_PLUS = re.compile(r"[1-4]\+")


def tidy(text: object) -> str:
    """Text without stray spaces, invisible marks or full-width forms."""
    return " ".join(unicodedata.normalize("NFC", str(text)).translate(_PLAIN).split())


def fold(text: object) -> str:
    """The form in which typed words are compared."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


@lru_cache(maxsize=2**16, typed=True)
def key(name: object) -> str:
    """The form in which headers are compared: letter case does not count, and a space is an underscore.

    Nor does the apostrophe count that `csv_output` puts before a header which looks like a formula.
    """
    return _FORMULA_GUARD.sub("", fold(name)).replace(" ", "_")


def matching(patterns: Iterable[str], columns: Iterable[str]) -> list[str]:
    """The columns that are named, outright or by a pattern in which * stands for anything."""
    columns, exact = list(columns), set(map(key, patterns))
    wild = {pattern for pattern in exact if "*" in pattern}
    wild -= set(map(key, columns)) if wild else set()
    globs = [re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern)))) for pattern in wild]
    return [c for c in columns if key(c) in exact or any(glob.fullmatch(key(c)) for glob in globs)]


def cell_text(value: object) -> str:
    """A workbook's or a DataFrame's value as text that can be read in one way only."""
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    text = "" if value != value else repr(float(value))
    return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 2.345 could mean 2345


@lru_cache(maxsize=2**14)
def _spelling(text: str) -> str:
    return _NEEDLESS_END.sub(r"\1\2", tidy(text))


def spelling(cell: object) -> str:
    """A cell as stripped text: 1.0 is '1', and 'AD.' is 'AD'. An empty one is ''."""
    empty = cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and cell != cell)
    return "" if empty else _spelling(str(cell))


def words(cells: Iterable[object], answers: Collection[str] = ()) -> list[str | None]:
    """Each cell's spelling, or None for a blank. `answers` are spellings that are no blanks here."""
    return [w if w in answers or w.casefold() not in BLANKS else None for w in map(spelling, cells)]


def to_text(values: pd.Series, answers: Collection[str] = ()) -> pd.Series:
    """A column as stripped text with NaN blanks."""
    if values.dtype == object:
        return pd.Series(words(values.tolist(), answers), index=values.index, name=values.name, dtype="str")
    codes, distinct = pd.factorize(values)
    text = pd.array(words(distinct.tolist(), answers), dtype="str").take(codes, allow_fill=True)
    return pd.Series(text, index=values.index, name=values.name)


def dash_is_an_answer(spellings: Iterable[str]) -> bool:
    """Whether '-' means "negative" among these spellings: beside '+', or beside a yes that has no no."""
    others = {word.casefold() for word in spellings} - BLANKS
    graded = set(filter(_GRADED_PLUS.fullmatch, others))
    if any(map(_PLUS.fullmatch, others)) or len(graded) > 1:
        return True
    yes = graded | (others & {"pos", "positive", "yes", "y", "x", "present", "✓", "1"})
    no = others & {"neg", "negative", "no", "n", "absent"}
    return len(yes) == 1 and not no and len(others) <= 3 and not any(map(str.isdigit, others - yes))


def one_spelling(text: pd.Series) -> pd.Series:
    """Words that differ only in letter case, all written in their commonest way."""
    counts = Counter(text.value_counts().to_dict())
    usual = {fold(word): word for word in sorted(counts, key=lambda word: (counts[word], word))}
    if len(usual) == len(counts):
        return text
    return text.map({word: usual[fold(word)] for word in counts}).astype("str")
