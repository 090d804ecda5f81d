"""The options that stages share, and how they become experiments."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from adml.data.cohort import Cohort
    from adml.data.recipe import Recipe
    from adml.engine.experiment import Experiment
    from adml.engine.plan import Plan

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _names(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def _pipeline(ctx: click.Context, parameter: click.Parameter, value: str) -> Path | None:
    return FILE.convert(value, parameter, ctx) if value else None


def _changes(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
    import yaml

    changes = {}
    for value in values:
        key, equals, text = value.partition("=")
        try:
            changes[key.strip()] = yaml.safe_load(text)
        except yaml.YAMLError:
            equals = ""
        if not equals:
            raise click.BadParameter(f"'{value}' is not KEY=VALUE, such as head.lr=0.01.")
    return changes


def apply(*decorators: Callable) -> Callable:
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


table_options = apply(
    click.option("--label", metavar="COL", help="The diagnosis column of a table."),
    click.option("--positive", metavar="VALUE", help="The label of the affected class."),
    click.option("--id", metavar="COL", help="The column that names each person."),
    click.option("--site", metavar="COL", help="The column that names each site."),
)
_stage_options = apply(
    click.argument("cohort", default="csf"),
    table_options,
    click.option("--exclude", metavar="COL,…", multiple=True, help="Columns to leave out."),
    click.option("--allow", metavar="COL,…", multiple=True, help="Columns to let past the guards."),
    click.option(
        "--pipeline", metavar="FILE", default="", callback=_pipeline, help="Models, settings and splits."
    ),
    click.option("--models", metavar="A,B", multiple=True, callback=_names, help="Only these models."),
    click.option(
        "--set", "changes", metavar="KEY=VALUE", multiple=True, callback=_changes, help="Change a setting."
    ),
    click.option("--task", metavar="A-B", help="Only these classes, or 'each' for every pair and then all."),
    click.option("--folds", type=int, help="Test folds.  [default: 5]"),
    click.option("--repeats", type=int, help="Repeats of the split.  [default: 1]"),
    click.option("--seed", type=int, help="For splits and models.  [default: 0]"),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True),
    click.option("--jobs", type=click.IntRange(min=1), help="Local processes.  [default: the cores]"),
    click.option("--scheduler", metavar="ADDRESS", help="Send the jobs to this Dask cluster."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
)


@dataclass(frozen=True)
class Request:
    """What the user asked a stage for."""

    cohort: str
    label: str | None
    positive: str | None
    id: str | None
    site: str | None
    exclude: tuple[str, ...]
    allow: tuple[str, ...]
    pipeline: Path | None
    models: list[str]
    changes: dict[str, Any]
    task: str | None
    folds: int | None
    repeats: int | None
    seed: int | None
    device: str
    jobs: int | None
    scheduler: str | None
    as_json: bool

    @property
    def names_models(self) -> bool:
        """Whether it says which models are meant, as against how they are split, scored or shown."""
        others = "task", "splits", "seed", "table", "report"
        return bool(self.pipeline or self.models or any(key.split(".")[0] not in others for key in self.changes))

    @property
    def names_splits(self) -> bool:
        given = any(value is not None for value in (self.folds, self.repeats, self.seed, self.pipeline))
        return given or any(key.split(".")[0] in ("splits", "seed") for key in self.changes)

    def load(self, trained: "Recipe | None" = None) -> "Cohort":
        from adml.data.load import load_cohort

        names = "label", "positive", "id", "site", "exclude", "allow"
        return load_cohort(self.cohort, trained=trained, **{name: getattr(self, name) for name in names})

    def plan(self) -> "Plan":
        from adml.engine import plan as pipeline

        short = {
            "task": self.task,
            "splits.folds": self.folds,
            "splits.repeats": self.repeats,
            "seed": self.seed,
        }
        changes = self.changes | {key: value for key, value in short.items() if value is not None}
        return pipeline.read(self.pipeline, self.models, changes)

    def experiments(self, dry_run: bool = False) -> Iterator["Experiment"]:
        """One prepared experiment per task."""
        cohort = self.load()
        from adml.engine.workers import Workers, start_fork_server

        if not self.scheduler:
            start_fork_server(self.jobs)
        from adml.engine import origins
        from adml.engine.experiment import Experiment
        from adml.models.runtime import resolve_device
        from adml.stages import prepare

        plan = self.plan()
        device = self.device if self.scheduler and self.device == "cuda" else resolve_device(self.device)
        workers = Workers(self.jobs, self.scheduler, gpu=device == "cuda")
        click.get_current_context().with_resource(workers)
        for task in map(origins.under_own_name, plan.cohorts(cohort)):
            experiment = Experiment(task, plan, workers, device, dry_run)
            prepare.announce(task)
            if not dry_run:
                prepare.prepare(experiment)
            yield experiment


def stage(function: Callable[..., None]) -> click.Command:
    """A command that takes the stage options as one `Request`, and then any options of its own."""

    @functools.wraps(function)
    def command(**given: Any) -> None:
        function(Request(**{field.name: given.pop(field.name) for field in fields(Request)}), **given)

    return click.command()(_stage_options(command))
