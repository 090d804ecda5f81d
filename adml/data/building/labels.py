"""The label: its spellings, its classes and their order."""

import re

import pandas as pd

from adml.data.reading.cells import NUMBER, fold, one_spelling, words
from adml.data.reading.raw_table import RawTable
from adml.errors import UserError, did_you_mean

MAX_CLASSES = 20

_STAGES = [
    "control controls ctl ctrl normal cognitivelynormal cn nc nl cu hc healthy healthycontrol "
    "healthycontrols unimpaired cognitivelyunimpaired nondemented notdemented nodementia nonad noad "
    "negative neg no n false none",
    "smc scd sci",
    "emci smci stable",
    "mci amci mildcognitiveimpairment mild",
    "lmci pmci converted converter moderate",
    "ad alzheimer alzheimers alzheimersdisease alzheimerdisease probablead dementia demented impaired severe "
    "case cases patient patients disease positive pos yes y true",
]
_RANK = {word: rank for rank, stage in enumerate(_STAGES) for word in stage.split()}


def spelling(value: str) -> str:
    """A label as a cell would give it, with '0.50' as '0.5'."""
    value = words([value])[0] or value
    return f"{float(value):.15g}" if "." in value and re.match(NUMBER, value) else value


def with_classes(table: RawTable, classes: dict[str, list[str]]) -> RawTable:
    """Rows that have a label, spelt one way and mapped to `classes` if there are any."""
    typed = table.keys["label"]
    label = typed.map({value: spelling(value) for value in typed.dropna().unique()}).astype("str")
    table = table.with_keys(label=one_spelling(label))
    table = table.drop(label.isna() | (label.str.casefold() == "unknown"), "no label")
    if not classes:
        return table
    found = table.keys["label"].map(fold)
    meaning: dict[str, str] = {}
    for name, values in classes.items():
        own = [fold(spelling(value)) for value in values]
        if not found.isin(own).any():
            raise UserError(
                f"No row has the label of class '{name}'. The labels are {_some(table.keys['label'])}."
            )
        if any(meaning.setdefault(value, name) != name for value in own):
            raise UserError(f"Class '{name}' shares a value with another class. List each value once.")
    table = table.with_keys(label=found.map(meaning))
    return table.drop(table.keys["label"].isna(), "label in none of the classes")


def _some(labels: pd.Series) -> str:
    names = sorted(labels.unique())
    return ", ".join(f"'{name}'" for name in names[:8]) + (" and more" if len(names) > 8 else "")


def check_classes(labels: pd.Series, column: str) -> None:
    names = labels.unique().tolist()
    if len(names) == 1:
        raise UserError(
            f"Label '{column}' has one class only, '{names[0]}'. A classifier needs at least two."
        )
    numeric = all(re.match(NUMBER, name) for name in names)
    if numeric and (len(names) > MAX_CLASSES or len(names) > max(5, len(labels) / 4)):
        raise UserError(
            f"Label '{column}' looks continuous: it holds {len(names)} different numbers, and adml "
            "predicts classes. Choose a diagnosis column, or group values under 'classes:' in a cohort file."
        )
    if len(names) > MAX_CLASSES:
        raise UserError(
            f"Label '{column}' has {len(names)} classes, such as {_some(labels)}; the limit is "
            f"{MAX_CLASSES}. Choose another column, or group values under 'classes:' in a cohort file."
        )


def _rank(name: object) -> float:
    """An unknown word comes after the reference class and before dementia; next to MCI it could be either."""
    return _RANK.get(re.sub(r"\W|_", "", fold(name)), 4.5)


def reference_class(names: list) -> int:
    """The position of the least affected class by the usual words, or else of the first."""
    return min(range(len(names)), key=lambda k: _rank(names[k]))


def order_classes(labels: pd.Series, listed: list[str], positive: str | None) -> tuple[str, ...]:
    """From the reference class to the most affected."""
    names = sorted(labels.unique().tolist(), key=fold)
    if listed:
        names, clear = [name for name in listed if name in names], True
    elif all(re.match(NUMBER, name) for name in names):
        names.sort(key=float)
        clear = float(names[0]) <= 0
    else:
        rank = {name: _rank(name) for name in names}
        names.sort(key=rank.__getitem__)
        low, high = rank[names[0]], rank[names[-1]]
        clear = low != high and (low == 0 or high != 4.5)
    if positive is not None:
        chosen = [name for name in names if fold(name) == fold(spelling(positive))]
        if not chosen:
            hint = did_you_mean(positive, names) or f" Choose from {_some(labels)}."
            raise UserError(f"The positive class '{positive}' is not among the labels.{hint}")
        if len(names) > 2 and chosen[0] == names[0] and _rank(names[0]) == 0:
            raise UserError(
                f"'{positive}' is the healthy class, so it cannot be the affected one among {len(names)}. "
                "Leave out --positive, or order the classes under 'classes:' in a cohort file."
            )
        return (*(name for name in names if name not in chosen), *chosen)
    if len(names) == 2 and not clear:
        raise UserError(
            f"It is not clear whether '{names[0]}' or '{names[1]}' is the affected class. "
            "Name it with --positive, or with 'positive:' in the cohort file."
        )
    return tuple(names)
