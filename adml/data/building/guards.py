"""Guards against columns that would let a model cheat."""

import re
from functools import cache

import numpy as np
import pandas as pd
import yaml
from scipy.special import chdtrc, ndtr

from adml.data.reading.cells import key
from adml.data.source import PERSON_ID, VISIT
from adml.data.studies.atlas import FILES
from adml.errors import UserError

LEAK_AUC = 0.99  # of a measurement
LEAK_ACCURACY = 0.95  # balanced, of a column with few values or of being blank
WARN_ACCURACY = 0.8  # of being blank
MAX_CATEGORIES = 100

_FEW_VALUES = 12
_OTHER_ID = re.compile(
    r".*[_.-]u?id|id[_.-].*|(case|record|study|sample|image|scan|row|site|family)_?(u?id|no|number)"
)
_COUNTER = re.compile(r"index|row|rownames|no\.?|nr|#")
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4})([ T].*)?"


@cache
def _giveaways(study: str) -> list[tuple[re.Pattern[str], str]]:
    lists = yaml.safe_load((FILES / "giveaways.yaml").read_bytes())
    entries = [*lists["anywhere"].items(), *lists.get(study, {}).items()]
    return [(re.compile(f"({'|'.join(names.split())})(_bl)?"), reason) for reason, names in entries]


def by_name(columns: list[str], format: str) -> dict[str, str]:
    """Column -> reason, for the known diagnosis and bookkeeping columns."""
    from_nacc = format == "table" and any(key(column).startswith("nacc") for column in columns)
    lists = [*_giveaways("nacc" if from_nacc else format), (VISIT, "is bookkeeping")]
    reasons = {c: next((reason for names, reason in lists if names.fullmatch(key(c))), "") for c in columns}
    return {column: reason for column, reason in reasons.items() if reason}


def ask_for_id(column: str) -> UserError:
    return UserError(
        f"Column '{column}' looks like an id, and its values repeat. If they are people, pass --id {column} "
        "(or 'id:' in the cohort file), so that no one is on both sides of a split. "
        f"If not, pass --exclude {column}, or name it under --site or --allow."
    )


def by_content(values: pd.Series, people: pd.Series, has_id: bool) -> str | None:
    """Why a recoded column is an id, a date or free text; None for a feature."""
    column, name = str(values.name), key(values.name)
    named = bool(PERSON_ID.fullmatch(name) or _OTHER_ID.fullmatch(name))
    if values.dtype == float and not named:
        known = values.to_numpy()[~np.isnan(values.to_numpy())]
        dense = len(known) >= 20 and np.ptp(known) < 1.5 * len(known) and not (known % 1).any()
        counts = dense and len(np.unique(known)) == len(known)
        return "counts the rows" if counts or _COUNTER.fullmatch(name) else None
    known = values.dropna()
    distinct = known.nunique()
    if not named and distinct and known.str.fullmatch(_DATE).mean() > 0.9:
        return "holds dates"
    many = distinct >= max(15, len(known) / 10)
    if not named and many:
        # Codes such as P017 share one shape; free text and category names do not.
        shapes = known.str.replace(r"\d+", "9", regex=True).str.casefold()
        named = shapes.str.contains("9").all() and shapes.nunique() <= distinct / 5
    if named:
        shared = people[known.index].groupby(known).nunique().max() > 1
        if many and shared and (not has_id or PERSON_ID.fullmatch(name)):
            raise ask_for_id(column)
        return "looks like an id" if distinct > 2 else None
    if distinct > MAX_CATEGORIES or (distinct > 10 and distinct > len(known) / 2):
        return "holds free text or names"
    return None


def check_repeats(X: pd.DataFrame, y: np.ndarray, groups: np.ndarray) -> None:
    """Stop at a numeric column that marks people who are counted as several, whatever its name.

    Rows with the same value of a measurement agree on the label about as often as rows with the next
    value. Rows with the same id agree far more often. The rows must be in random order.
    """
    found, label = {}, pd.factorize(y)[0]
    for column, values in X.select_dtypes("number").items():
        known = np.flatnonzero(~np.isnan(cells := values.to_numpy()))
        # A stable sort is quick on small integers, such as ranks.
        rank = np.unique(cells[known], return_inverse=True)[1].astype(np.min_scalar_type(len(known)))
        order = known[np.argsort(rank, kind="stable")]
        agree, tied = np.diff(label[order]) == 0, np.diff(cells[order]) == 0
        # One pair for each value, so that a crowded one, such as a top score, cannot dominate.
        first = tied & ~np.r_[False, tied][:-1] & (np.diff(groups[order]) != 0)
        same, following = agree[first], agree[~tied]
        if len(same) >= max(15, len(following) / 5) and 1 - same.mean() < 0.4 * (1 - following.mean()):
            from scipy.stats import fisher_exact

            counts = [[pairs.sum(), (~pairs).sum()] for pairs in (same, following)]
            if fisher_exact(counts, "greater").pvalue < 1e-3 / X.shape[1]:
                found[str(column)] = len(following), not np.nansum(cells % 1)
    if found:  # what else is constant within a person has no more values than the id
        raise ask_for_id(max(found, key=found.__getitem__))


def _lookup(hits: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """Balanced accuracy of telling a class by value, and its p-value. hits, others: (values,) counts."""
    table = np.stack([hits, others])[:, hits + others > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    accuracy = np.maximum(hits / hits.sum(), others / others.sum()).sum() / 2
    return accuracy, chdtrc(max(1, table.shape[1] - 1), ((table - expected) ** 2 / expected).sum())


def _ranking(hits: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """AUC in the better direction, and its p-value. hits, others: (values,) counts, by rising value."""
    m, n = hits.sum(), others.sum()
    gain = abs((hits * (others.cumsum() - others / 2)).sum() / (m * n) - 0.5)
    return 0.5 + gain, 2 * ndtr(-gain / np.sqrt((m + n + 1) / (12 * m * n)))


def check_leaks(X: pd.DataFrame, y: np.ndarray) -> list[str]:
    """Stop at columns that all but determine a class beyond chance; return notes on lesser ones."""
    classes, label = np.unique(y, return_inverse=True)
    chance = 0.01 / max(1, X.shape[1])
    leaks, notes = {}, {}
    for column, cells in X.items():
        value, distinct = pd.factorize(cells.to_numpy(), sort=True)
        # counts: (blank and each value, classes)
        counts = np.bincount((value + 1) * len(classes) + label, minlength=(len(distinct) + 1) * len(classes))
        counts = counts.reshape(-1, len(classes)).astype(float)
        measured = cells.dtype == float and len(distinct) > _FEW_VALUES
        for k in range(len(classes)) if len(classes) > 2 else [1]:
            hits, others = counts[:, k], counts.sum(axis=1) - counts[:, k]
            accuracy, p = _lookup(*(np.array([side[0], side[1:].sum()]) for side in (hits, others)))
            if p < chance and accuracy >= LEAK_ACCURACY:
                leaks[column] = f"by being blank (balanced accuracy {accuracy:.2f})"
            elif p < chance and accuracy >= WARN_ACCURACY:
                notes[column] = (
                    f"Whether '{column}' is blank says much about the label. Check why it is blank."
                )
            if min(hits[1:].sum() / hits.sum(), others[1:].sum() / others.sum()) >= 0.25:
                score, p = (_ranking if measured else _lookup)(hits[1:], others[1:])
                if p < chance and score >= (LEAK_AUC if measured else LEAK_ACCURACY):
                    leaks[column] = f"by its value ({'AUC' if measured else 'balanced accuracy'} {score:.2f})"
    if leaks:
        named = list(leaks)[:10]
        more = f"; so do {len(leaks) - len(named)} more" if len(leaks) > len(named) else ""
        raise UserError(
            "; ".join(f"Column '{column}' all but determines the label {leaks[column]}" for column in named)
            + f"{more}. If this restates or follows from the diagnosis, pass --exclude {','.join(named)}. "
            "If it is known beforehand, use --allow instead. A cohort file takes 'exclude:' and 'allow:'."
        )
    return list(notes.values())
