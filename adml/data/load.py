"""From a built-in name, a cohort file or one table to a cohort."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from adml.data.building.build import build
from adml.data.builtin.catalog import BUILT_IN, built_in
from adml.data.cohort import Cohort, Origin
from adml.data.questions import OpenQuestions
from adml.data.recipe import Recipe
from adml.data.spec import CohortSpec, TableSpec, read_spec
from adml.errors import UserError, did_you_mean


def load_cohort(
    source: str | PathLike[str] | pd.DataFrame,
    *,
    label: str | None = None,
    positive: str | None = None,
    id: str | None = None,
    site: str | None = None,
    exclude: Sequence[str] = (),
    allow: Sequence[str] = (),
    trained: Recipe | None = None,
) -> Cohort:
    """Read, clean and check a cohort, as the commands do.

    `source` is a built-in name, a cohort file, or one table, as a file or a DataFrame. `label`, `positive`,
    `id` and `site` override a cohort file's settings, and `exclude` and `allow` add to its own. With
    `trained`, the recipe of a model, the features are that model's and are read as its training data was.

        cohort = load_cohort("clinic.csv", label="dx", id="id")
        model = GraphFusionClassifier(layout=cohort.layout).fit(cohort.X, cohort.y, groups=cohort.groups)
        model.predict_proba(cohort.read("new.csv"))
    """
    given = {"label": label, "positive": positive, "id": id, "site": site}
    options = {name: str(value) for name, value in given.items() if value is not None}
    exclude, allow = ([names] if isinstance(names, str) else list(names) for names in (exclude, allow))
    frame = source if isinstance(source, pd.DataFrame) else None
    path = Path("cohort.csv" if isinstance(source, pd.DataFrame) else source).expanduser()
    if isinstance(source, str) and source in BUILT_IN:
        if options:
            raise UserError(f"The built-in cohort '{source}' takes no --{next(iter(options))}. Leave it out.")
        return built_in(source, exclude, trained)
    if frame is None and not path.is_file():
        hint = did_you_mean(source, BUILT_IN) or f" The built-in cohorts are {', '.join(BUILT_IN)}."
        raise UserError(f"'{source}' is neither a file nor a built-in cohort.{hint}")
    described = path.suffix.lower() in (".yaml", ".yml")
    name = Path(path.name.removesuffix(".gz")).stem
    spec = read_spec(path) if described else CohortSpec(name=name, tables=[TableSpec(file=path)])
    lists = {"exclude": [*spec.exclude, *exclude], "allow": [*spec.allow, *allow]}
    tables = [table.file.resolve() for table in spec.tables]
    origin = Origin(path.resolve(), options | {"exclude": exclude, "allow": allow}, tables)
    try:
        return build(spec.model_copy(update=options | lists), origin, trained, frame)
    except OpenQuestions as error:
        if described:
            raise
        start = {"name": name, "tables": [path.as_posix()]} | options | {k: v for k, v in lists.items() if v}
        raise OpenQuestions(error.questions, start) from None
