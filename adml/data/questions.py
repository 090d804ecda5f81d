"""What a file cannot settle, and the lines of a cohort file that do.

Reading goes on after a question, as if its first answer were right, so that one stop can list them all.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from adml.errors import UserError, options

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
            flag = f"or pass {options(answer.settings)}" if answer.settings.keys() <= {*_OPTIONS} else ""
            comment = "; ".join(filter(None, [answer.when, flag]))
            for name, value in answer.settings.items():
                lines.append("# " * bool(i) + setting(name, value, comment))
                comment = ""
        return lines


class OpenQuestions(UserError):
    """The run's one stop. Below its first line, the message is YAML that can be pasted as it is."""

    def __init__(
        self, questions: Sequence[Question], start: Mapping[str, Any] | None = None, *, unsaved: bool = False
    ) -> None:
        """`start` holds the first settings of a cohort file, for a user who has none yet.

        A table that is `unsaved` can have no cohort file, so the answers are given as Python.
        """
        self.questions = list(questions)
        count = "One question is" if len(questions) == 1 else f"{len(questions)} questions are"
        if unsaved:
            lines, likeliest = [f"{count} open."], dict[str, Any]()
            for question in questions:
                lines += ["", f"# {one_line(question.text)}"]
                lines += [
                    f"#   {answer.settings} {one_line(answer.when)}".rstrip() for answer in question.answers
                ]
                for name, value in question.answers[0].settings.items():
                    likeliest[name] = combined(name, likeliest[name], value) if name in likeliest else value
            lines += ["", "# If the first answer to each is right, add:", f"settings={likeliest}"]
        else:
            home = (
                "save all this as a cohort file, such as cohort.yaml"
                if start
                else "add it to the cohort file"
            )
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


def some(names: Sequence[object], most: int = 8) -> str:
    """Names in quotes, for a message."""
    return ", ".join(f"'{name}'" for name in names[:most]) + (" and more" if len(names) > most else "")


def combined(name: str, old: Any, new: Any) -> Any:
    """A setting that stands twice, as when an answer is pasted below it, adds to the first."""
    if isinstance(old, dict) and isinstance(new, dict) and name != "classes":
        return old | {k: combined(name, old[k], v) if k in old else v for k, v in new.items()}
    if name in ("tables", "exclude", "allow", "text", "missing"):
        lists = [
            [each] if isinstance(each, dict) and name == "tables" else listed(each) for each in (old, new)
        ]
        if all(isinstance(each, list) for each in lists):
            return [item for each in lists for item in each]  # type: ignore[attr-defined]
    return new


def listed(value: object) -> object:
    """One value, or several with commas between them, in place of a list."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    if isinstance(value, int | float):
        return [str(value)]
    return [str(v) if isinstance(v, int | float) else v for v in value] if isinstance(value, list) else value
