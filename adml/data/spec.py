"""The cohort file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from adml.data.reading.files import encoding_of
from adml.data.source import Format
from adml.errors import UserError, did_you_mean


def _listed(value: object) -> object:
    """One value, or several with commas between them, in place of a list."""
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """A key with nothing after it keeps its default."""
        if not isinstance(given, dict):
            return {} if given in ("", None) else given
        for name in given.keys() - cls.model_fields.keys():
            hint = did_you_mean(name, cls.model_fields) or f" Choose from {', '.join(cls.model_fields)}."
            raise ValueError(f"there is no setting '{name}'.{hint}")
        return {name: value for name, value in given.items() if value not in ("", "~", "null", None)}


class Range(_Settings):
    min: float = float("-inf")
    max: float = float("inf")


class ModalitySpec(_Settings):
    table: Path | None = None
    columns: Names = []
    nodes: dict[str, Names] = {}
    domains: dict[str, Names] = {}
    atlas: Literal["dkt62", "dk68"] | None = None
    edges: Path | list[tuple[str, str]] | None = None

    @property
    def patterns(self) -> list[str]:
        """The columns that this modality names. With nodes given, domains name nodes."""
        groups = (self.nodes or self.domains).values()
        return [*self.columns, *(name for names in groups for name in names)]


class CohortSpec(_Settings):
    """docs/data.md describes each setting."""

    name: str = "cohort"
    tables: Annotated[list[Path], BeforeValidator(_listed), Field(min_length=1)]
    format: Format | None = None
    id: str | None = None
    id_pattern: str | None = None
    visit: str | None = None
    visits: Literal["first", "all"] | None = None
    max_gap_days: Annotated[int, Field(ge=0, le=36_500)] = 183
    label: str | None = None
    positive: str | None = None
    classes: dict[
        str, Names
    ] = {}  # class -> the label's values, from the reference class to the most affected
    diagnosis: Literal["case-control", "stages"] = "case-control"
    include: dict[str, Range] = {}
    site: str | None = None
    covariates: dict[Literal["age", "sex", "apoe4"], str] = {}
    exclude: Names = []
    allow: Names = []
    text: Names = []
    missing: dict[str, Annotated[list[float], BeforeValidator(_listed)]] = {}
    decimal: Literal[".", ","] | None = None
    items: Path | None = None
    divide_by_icv: bool = True
    modalities: dict[str, ModalitySpec] = {}
    credit: str = ""

    @field_validator("classes", mode="before")
    @classmethod
    def _each_class_is_its_own_value(cls, given: object) -> object:
        given = _listed(given)
        return {str(name): [name] for name in given} if isinstance(given, list) else given

    @field_validator("id_pattern")
    @classmethod
    def _is_a_pattern(cls, given: str) -> str:
        try:
            re.compile(f"({given})")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error}).") from error
        return given


def read_spec(path: Path) -> CohortSpec:
    """A cohort file, with its paths taken from its own folder."""
    data = path.read_bytes()
    try:
        # BaseLoader leaves every value as text, so classes named 'no' or '007' stay as typed.
        given = yaml.load(data.decode(encoding_of(data), errors="replace"), yaml.BaseLoader)
        if not isinstance(given, dict):
            raise UserError(
                f"{path.name} needs settings such as 'tables:' and 'label:'. adml init writes one."
            )
        spec = CohortSpec.model_validate({"name": path.stem} | given)
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise UserError(f"{path.name} is not valid YAML: {problem}") from error
    except ValidationError as error:
        first = error.errors()[0]
        setting = f", at '{'.'.join(map(str, first['loc']))}'" if first["loc"] else ""
        raise UserError(f"In {path.name}{setting}: {first['msg'].removeprefix('Value error, ')}") from error

    def beside(file: Path) -> Path:
        return path.parent / file.expanduser()

    spec.tables = [beside(table) for table in spec.tables]
    spec.items = spec.items and beside(spec.items)
    for modality in spec.modalities.values():
        if isinstance(modality.edges, Path):
            modality.edges = beside(modality.edges)
    return spec
