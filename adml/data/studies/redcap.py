"""REDCap's exports, raw or with labels, in which each repeating form has rows of its own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from adml.data.questions import Answer, Question, some
from adml.data.reading.cells import key
from adml.data.reading.raw_table import RawTable, groups_of
from adml.data.reading.visits import START, place_of

_FORM = ("redcap_repeat_instrument", "Repeat Instrument")
_INSTANCE = ("redcap_repeat_instance", "Repeat Instance")


def is_export(table: RawTable) -> bool:
    names = list(map(key, table.cells.columns.tolist()))
    marked = any(name.startswith("redcap_") for name in names) or table.find(_INSTANCE[1])
    return bool(marked or ("record_id" in names and any(name.endswith("_complete") for name in names)))


def bookkeeping(table: RawTable) -> list[str]:
    """The status and time stamp of each form. Exports of one form have nothing else to show for REDCap."""

    def is_status(column: str) -> bool:
        states = set(table.text(column).dropna().str.casefold())
        return states <= {"0", "1", "2", "incomplete", "unverified", "complete"} and (
            is_export(table) or bool(states & {"2", "complete"})
        )

    statuses = [c for c in table.cells.columns if key(c).endswith("_complete") and is_status(c)]
    stamps = [table.find(key(c).removesuffix("complete") + "timestamp") for c in statuses]
    return [*statuses, *filter(None, stamps)]


def _with_one_baseline(table: RawTable) -> RawTable:
    """Enrolment, screening and baseline events are one visit. The latest one's rows come first."""
    visit = table.keys["visit"]
    places = {name: place_of(name) for name in visit.dropna().unique()}
    starts = {name: place.number for name, place in places.items() if place.family == START}
    if len(set(starts.values())) < 2:
        return table
    order = visit.map(starts).sort_values(ascending=False, kind="stable").index.to_numpy()
    at_start = visit.isin(list(starts))
    latest = visit[order][at_start[order]].groupby(table.ids().str.casefold()).transform("first")
    return table.with_keys(visit=visit.mask(at_start, latest)).take(order)


def with_forms_merged(table: RawTable, asked: list[Question] | None) -> RawTable:
    """One row for each record and event, or for each instance where a form was filled in several times.

    What was filled in once stands in all those rows. `asked` is None where pairing by number is settled.
    """
    if "id" not in table.keys:
        return table
    instance_column, as_exported = table.find(*_INSTANCE), table
    table = _with_one_baseline(table) if "visit" in table.keys else table
    if not instance_column and table is as_exported:
        return table
    form_column = table.find(*_FORM)
    form = table.text(form_column).fillna("") if form_column else pd.Series("", table.keys.index)
    number = table.numbers(instance_column) if instance_column else np.zeros(len(table))
    instance = pd.Series(np.where(np.isfinite(number), number, 0))
    event = groups_of(table.ids().str.casefold(), table.keys.get("visit", np.zeros(len(table))))
    several = sorted(form[instance > 1].unique())
    if len(several) > 1 and asked is not None:
        answers = [Answer({"visits": "first"}, "to keep the first of each")]
        answers.append(Answer({"visits": "all"}, "if instances with the same number belong together"))
        asked.append(
            Question(f"In {table.name}, the forms {some(several)} repeat. How do they pair?", answers)
        )

    # Each event's rows, and for each of them the file's rows that it is made from, its own first.
    parts = pd.DataFrame({"event": event, "instance": instance, "line": np.arange(len(table))})
    repeating = (form.isin(several) & (instance > 0)).to_numpy()
    wanted = pd.concat([parts[repeating], parts[~parts["event"].isin(event[repeating])].assign(instance=1.0)])
    wanted = wanted.drop_duplicates(["event", "instance"]).sort_values(["event", "instance"])
    wanted = wanted.assign(target=np.arange(len(wanted)))
    repeated = wanted.merge(parts[repeating], on=["event", "instance"], suffixes=("_first", ""))
    shared = wanted.merge(parts[~repeating], on="event", suffixes=("_first", ""))
    sources = pd.concat([repeated, shared])
    cells = table.filled(list(table.cells.columns)).iloc[sources["line"]]
    merged = replace(
        table.take(wanted["line"].to_numpy()),
        cells=cells.groupby(sources["target"].to_numpy()).first().reset_index(drop=True),
    )
    if several:
        count = pd.Series(wanted["instance"].to_numpy()).astype(int).astype("str")
        merged = merged.with_keys(instance=count) if "visit" in table.keys else merged.with_keys(visit=count)
    return (
        merged if table is as_exported else merged.take(merged.keys["row"].argsort(kind="stable").to_numpy())
    )
