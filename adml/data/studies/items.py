"""Allow-lists: the variables of a study that may be features, with their domains and codes."""

from dataclasses import dataclass
from pathlib import Path

from adml.data.reading.cells import cell_text, key, tidy
from adml.data.reading.files import open_table
from adml.errors import UserError

_FIELDS = ("variable", "domains", "min", "max", "missing", "categories", "opt_in", "recode")


@dataclass(frozen=True)
class Item:
    name: str
    domains: list[str]
    valid: tuple[float, float]
    missing: list[float]
    categories: dict[str, str]  # code -> word, for variables whose codes have no order
    opt_in: str  # why it is left out unless allowed; empty for most
    recode: dict[str, float]  # code -> the value that it stands for


def read_items(path: Path) -> dict[str, Item]:
    """The items of an allow-list, by the key of their name."""
    table = open_table(path).read()
    table.column("variable")
    items = {}
    for position, row in enumerate(table.cells.rename(columns=key).to_dict("records")):
        name, domains, low, high, missing, categories, opt_in, recode = (
            tidy(cell_text(row.get(field))) for field in _FIELDS
        )
        try:
            valid = (float(low or "-inf"), float(high or "inf"))
            codes = [float(code) for code in missing.split()]
            named = dict(pair.split("=") for pair in categories.split())
            values = {code: float(value) for code, value in (pair.split("=") for pair in recode.split())}
        except ValueError as error:
            raise UserError(
                f"In {table.where('', position)}, min, max and missing must be numbers, categories must "
                "look like '1=male 2=female', and recode like '8=0'."
            ) from error
        items[key(name)] = Item(name, domains.split() or ["other"], valid, codes, named, opt_in, values)
    return items
