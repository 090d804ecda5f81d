"""A result as a version in the registry."""

from collections.abc import Sequence

from adml.engine import results
from adml.engine.experiment import Experiment
from adml.engine.records import card
from adml.engine.results import Result
from adml.report import PAGE
from adml.tracking.registry import Version


def register(experiment: Experiment, result: Result) -> Version:
    """The result's version in the registry, made now if it has none."""
    if version := _version_of(experiment, result):
        return version
    lineage = {
        earlier.kind: register(experiment, earlier)
        for earlier in results.behind(experiment, result)
        if earlier.has_model
    }
    return experiment.registry.register(
        f"{experiment.cohort.name}-{result.kind}",
        experiment.runs.get(result.run_id),
        card.tags(experiment, result, lineage),
        card.text(experiment, result, lineage),
    )


def link_report(experiment: Experiment, reported: Sequence[Result], run_id: str) -> None:
    """Point the cards of these results, and of those behind them, to the report in this run."""
    link = experiment.runs.link("open the report", run_id, f"artifacts/{PAGE}")
    everything = {each.key: each for r in reported for each in (r, *results.behind(experiment, r))}
    for result in everything.values():
        if version := _version_of(experiment, result):
            experiment.registry.annotate(version, {}, card.with_line(version.card, card.REPORT, link))


def _version_of(experiment: Experiment, result: Result) -> Version | None:
    return experiment.registry.version_of(f"{experiment.cohort.name}-{result.kind}", result.run_id)
