"""The templates of adml's pages, in which users' text stays text."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from adml.report import TEMPLATES


def templates() -> Environment:
    return Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
