"""How one table is read. A cohort file may set any of it; the rest is decided from the file."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from adml.data.questions import listed
from adml.errors import did_you_mean

DecimalMark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]


Names = Annotated[list[str], BeforeValidator(listed)]


class FileSettings(BaseModel):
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


class Reading(FileSettings):
    """docs/data.md describes each setting."""

    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    sheet: str | None = None
    header: Annotated[list[Annotated[int, Field(ge=1, le=1000)]], BeforeValidator(listed)] = []
    shape: Literal["wide", "long", "transposed"] | None = None
    names_from: str | None = None
    values_from: str | None = None
    rename: dict[str, str] = {}
    id: str | None = None
    visit: str | None = None
    dates: DateOrder | None = None

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, given: str) -> str:
        try:
            b"a,b\n".decode(given, "ignore")
        except (LookupError, ValueError) as error:
            raise ValueError(f"'{given}' is no text encoding. Try windows-1252, gbk or utf-8.") from error
        return codecs.lookup(given).name

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, given: str) -> str:
        given = {"tab": "\t", r"\t": "\t", "space": " "}.get(given, given)
        if len(given) != 1 or given in '"\r\n':
            raise ValueError("a separator is one character other than a quotation mark, or tab, or space.")
        return given

    def changed(self, **settings: Any) -> Self:
        return self.model_copy(update=settings)

    def chosen(self) -> dict[str, Any]:
        """The settings of a `Reading` that have a value."""
        return {name: value for name in Reading.model_fields if (value := getattr(self, name))}
