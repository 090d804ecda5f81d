"""From a built-in name, a cohort file or one table to a cohort."""

from collections.abc import Sequence
from pathlib import Path

from adml.data.building.build import build
from adml.data.builtin.catalog import BUILT_IN, built_in
from adml.data.cohort import Cohort
from adml.data.spec import CohortSpec, read_spec
from adml.errors import UserError, did_you_mean


def load_cohort(
    source: str,
    *,
    label: str | None = None,
    positive: str | None = None,
    id: str | None = None,
    site: str | None = None,
    exclude: Sequence[str] = (),
    allow: Sequence[str] = (),
) -> Cohort:
    """Read, clean and check a cohort. The options override a cohort file's; the two lists add to its own."""
    given = {"label": label, "positive": positive, "id": id, "site": site}
    options = {name: value for name, value in given.items() if value is not None}
    path = Path(source).expanduser()
    if source in BUILT_IN:
        if options:
            raise UserError(f"The built-in cohort '{source}' takes no --{next(iter(options))}. Leave it out.")
        return built_in(source, exclude)
    if not path.is_file():
        hint = did_you_mean(source, BUILT_IN) or f" The built-in cohorts are {', '.join(BUILT_IN)}."
        raise UserError(f"'{source}' is neither a file nor a built-in cohort.{hint}")
    if path.suffix.lower() in (".yaml", ".yml"):
        spec = read_spec(path)
    else:
        spec = CohortSpec(name=Path(path.name.removesuffix(".gz")).stem, tables=[path])
    lists = {"exclude": [*spec.exclude, *exclude], "allow": [*spec.allow, *allow]}
    return build(spec.model_copy(update=options | lists))
