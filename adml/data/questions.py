"""What a file cannot settle, and the lines of a cohort file that do.

Reading goes on after a question, as if its first answer were right, so that one stop can list them all.
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from adml.errors import UserError

_OPTIONS = ("id", "positive", "site", "exclude", "allow")  # settings that are command-line options too


@dataclass(frozen=True)
class Answer:
    settings: dict[str, Any]
    when: str = ""  # such as "if it means blank"


@dataclass(frozen=True)
class Question:
    text: str
    answers: list[Answer]  # the likeliest first
    table: str | None = None  # the file, where the answers are settings of that table alone

    def for_its_table(self) -> "Question":
        """With the answers as entries of `tables`, for a cohort of several files."""
        if not self.table:
            return self
        answers = [Answer({"tables": [{"file": self.table} | a.settings]}, a.when) for a in self.answers]
        return replace(self, answers=answers)

    def lines(self) -> list[str]:
        """As YAML, with all but the first answer commented out."""
        lines = [f"# {one_line(self.text)}"]
        for i, answer in enumerate(self.answers):
            flag = f"or pass {as_options(answer.settings)}" if answer.settings.keys() <= {*_OPTIONS} else ""
            comment = "; ".join(filter(None, [answer.when, flag]))
            for name, value in answer.settings.items():
                lines.append("# " * bool(i) + setting(name, value, comment))
                comment = ""
        return lines


class OpenQuestions(UserError):
    """The run's one stop. Below its first line, the message is YAML that can be pasted as it is."""

    def __init__(self, questions: Sequence[Question], start: Mapping[str, Any] | None = None) -> None:
        """`start` holds the first settings of a cohort file, for a user who has none yet."""
        self.questions = list(questions)
        count = "One question is" if len(questions) == 1 else f"{len(questions)} questions are"
        home = "save all this as a cohort file, such as cohort.yaml" if start else "add it to the cohort file"
        lines = [f"{count} open. Under each, keep the line that is right, and {home}."]
        lines += ["", *(setting(name, value) for name, value in start.items())] if start else []
        lines += [line for question in questions for line in ["", *question.lines()]]
        super().__init__("\n".join(lines))


def one_line(text: str) -> str:
    """Users' words, fit to stand in a comment."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def setting(name: str, value: object, comment: str = "") -> str:
    """One line of a cohort file."""
    style: dict[str, Any] = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False}
    text = yaml.safe_dump([value], width=10**9, **style).strip()[1:-1]
    return f"{name}: {text}" + (f"  # {one_line(comment)}" if comment else "")


def as_options(settings: Mapping[str, Any]) -> str:
    """The same settings for a shell. A name with a comma in it needs an option of its own."""
    words = []
    for name, value in settings.items():
        values = list(map(str, value if isinstance(value, list) else [value]))
        for each in values if any("," in each for each in values) else [",".join(values)]:
            words += [f"--{name}", each]
    return shlex.join(words)


def some(names: Sequence[object], most: int = 8) -> str:
    """Names in quotes, for a message."""
    return ", ".join(f"'{name}'" for name in names[:most]) + (" and more" if len(names) > most else "")
