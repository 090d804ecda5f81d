"""Descriptions in MLflow's UI: users' text made inert, tables, and links to its other pages."""

import re
from collections.abc import Sequence

# Without this, MLflow shows its menu for language models, which has no run table.
TRAINING_MODE = "workflowType=machine_learning"


def text(words: object) -> str:
    """Users' words, inert in Markdown. An underscore inside a word is so already."""
    return re.sub(r"([\\`*\[\]<>&!|~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(str(words).split()))


def without_links(markdown: str) -> str:
    """With each link to a page of the UI reduced to its title."""
    return re.sub(r"(?<!\\)\[((?:\\.|[^\\\]])*)\]\(#/[^)]*\)", r"\1", markdown)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def run_link(title: str, experiment_id: str, run_id: str, page: str = "") -> str:
    """`page` is a part of the run, such as "artifacts/report.html"."""
    return f"[{title}](#/experiments/{experiment_id}/runs/{run_id}{f'/{page}' * bool(page)}?{TRAINING_MODE})"


def version_link(title: str, name: str, number: int) -> str:
    return f"[{title}](#/models/{name}/versions/{number}?{TRAINING_MODE})"
