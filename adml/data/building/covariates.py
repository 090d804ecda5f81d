"""Age, sex and APOE e4, by which results are broken down."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from adml.data.reading.cells import fold, key, to_text
from adml.data.reading.numbers import parse_numbers

_NAMES = {
    "age": r"(nacc)?age(_?\(?(years|yrs|y)\)?|_?at_?(visit|scan|baseline|mri)|_bl|_baseline)?",
    "sex": r"(nacc|pt)?(sex|gender)|(is_)?(fe)?male|m/f",
    "apoe4": r"apo_?e[_-]?([eε]?4)?(_?(carrier|status|count|alleles|genotype))?|genotype|naccne4s",
}
_SEXES = dict.fromkeys(["f", "female", "woman", "w"], "female") | dict.fromkeys(["m", "male", "man"], "male")
_CARRIERS = dict.fromkeys(["1", "2", "yes", "true", "carrier", "positive", "pos"], "carrier")
_CARRIERS |= dict.fromkeys(
    ["0", "no", "false", "non-carrier", "noncarrier", "negative", "neg"], "non-carrier"
)


def likely_columns(columns: list[str]) -> dict[str, str]:
    """Covariate -> the column whose name says that it holds it."""
    ranked = sorted(columns, key=lambda column: ("4" not in column, len(column), key(column)))
    matches = {name: [c for c in ranked if re.fullmatch(pattern, key(c))] for name, pattern in _NAMES.items()}
    return {name: names[0] for name, names in matches.items() if names}


def _mapped(text: pd.Series, meaning: Callable[[str], str | None]) -> pd.Series:
    return text.map({word: meaning(word) for word in text.dropna().unique()}).astype("str")


def _age(values: pd.Series) -> pd.Series:
    """Years. A standardised or transformed age is not."""
    years = pd.Series(parse_numbers(values.replace(",", ".", regex=True)), index=values.index)
    years = years.where(years.between(0, 120))  # a covariate that is no feature keeps its codes for blanks
    return years if 10 < years.median() < 120 else years * np.nan


def _sex(values: pd.Series) -> pd.Series:
    """Codes such as 1 and 2 stay as they are, unless the header says what they mean."""
    known = dict(_SEXES)
    if (name := key(values.name).removeprefix("is_")) in ("male", "female"):
        known |= {"1": name, "0": "male" if name == "female" else "female"}
    return _mapped(to_text(values), lambda word: known.get(fold(word), fold(word)))


def _apoe4(values: pd.Series) -> pd.Series:
    """From a count of e4 alleles, a yes or no, or a genotype such as E3/E4 or 34."""

    def status(word: str) -> str | None:
        if re.fullmatch(r"\D*[234]\D*[234]", word):
            return "carrier" if "4" in word else "non-carrier"
        return _CARRIERS.get(fold(word))

    text = to_text(values)
    # Genotypes numbered 1 to 6 are not counts, and each study numbers them its own way.
    numbered = text.isin(["3", "4", "5", "6"]).any()
    return _mapped(text.where(np.full(len(text), not numbered)), status)


def covariates_of(X: pd.DataFrame, columns: dict[str, str], site: str | None) -> pd.DataFrame:
    """The covariates that can be read from these recoded columns."""
    readers = {"age": _age, "sex": _sex, "apoe4": _apoe4}
    covariates = {name: read(X[columns[name]]) for name, read in readers.items() if name in columns}
    covariates |= {"site": X[site]} if site else {}
    return pd.DataFrame(
        {name: values for name, values in covariates.items() if values.notna().any()}, index=X.index
    )
