"""Each column's type, and what its words and units mean."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from adml.data.building.decimals import decide_marks
from adml.data.questions import Answer, Question, some
from adml.data.reading.cells import BLANKS, DASHES, dash_is_an_answer, fold, key, matching, spelling, tidy
from adml.data.reading.numbers import (
    BOOLEANS,
    UNDETECTED_OR_BLANK,
    ZERO_OR_BLANK,
    is_unit,
    limits_collide,
    unit_name,
    written,
)
from adml.data.reading.raw_table import RawTable
from adml.data.recipe import Recipe
from adml.data.recoding import fingerprint
from adml.data.source import STUDIES
from adml.data.spec import CohortSpec
from adml.data.studies.items import Item
from adml.data.studies.regions import regions_of
from adml.errors import UserError

SIGNS = {"+": "pos"} | dict.fromkeys(sorted(DASHES), "neg")

_BAND = re.compile(r"(\d+(?:\.\d+)?) ?(?:-|–|to) ?(\d+(?:\.\d+)?)( ?[a-z%]+)?")
_AMOUNT = re.compile(
    r"neg\w*|pos\w*|normal|abnormal|high|low|trace|absent|never|zero|one|two|many|multiple|yes|no|true|false|"
    r"\W*\d+(\.\d+)?\W+\d+(\.\d+)?\W*|(~|ca?\.?|about|approx\w*\.?) ?\d.*"
)
_ONLY_UNIT = re.compile(r"y|yrs?|years?(old)?|pts?|points?|mmhg|bpm")  # of what is measured in it
_PLACE = re.compile(r".*(region|continent|country|race|ethnic|ancestry|origin).*")
_PREFIXES = {"k": 1e3, "": 1.0, "d": 0.1, "c": 0.01, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}


@dataclass
class Draft:
    """A recipe in the making. Notes and questions are by column, since only the features' count."""

    recipe: Recipe
    notes: list[tuple[str, str]] = field(default_factory=list)
    questions: list[tuple[str, Question]] = field(default_factory=list)

    def ask(self, column: str, text: str, *answers: Answer) -> None:
        self.questions.append((column, Question(text, list(answers))))

    def mean(self, column: str, meanings: dict[str, str]) -> None:
        """What the user has declared comes first."""
        self.recipe.values[column] = meanings | self.recipe.values.get(column, {})


def places(table: RawTable, column: str, rows: np.ndarray) -> str:
    more = f" and {len(rows) - 3} more" if len(rows) > 3 else ""
    return f"Column '{column}', {', '.join(table.where(column, row) for row in rows[:3])}{more}"


def _bare_number(text: str) -> float | None:
    cell = written(text)
    return cell.number if np.isfinite(cell.number) and text[-1:].isdigit() and not cell.sign else None


def declared_words(spec: CohortSpec, column: str) -> dict[str, str | None]:
    """Spelling -> what the cohort file says that it means in this column; None for a blank."""
    meanings: dict[str, str | None] = {}
    for pattern, spellings in spec.values.items():
        meanings |= (
            {fold(spelling(k)): v or None for k, v in spellings.items()}
            if matching([pattern], [column])
            else {}
        )
    for pattern, codes in spec.missing.items():
        meanings |= {fold(spelling(code)): None for code in codes} if matching([pattern], [column]) else {}
    return meanings


def add_declared(
    recipe: Recipe, table: RawTable, columns: list[str], spec: CohortSpec, items: dict[str, Item]
) -> None:
    """Add the codes and units that the cohort file, the allow-list or the file itself declares."""
    listed = {column: items[key(column)] for column in columns if key(column) in items}
    # FreeSurfer writes 0 for a region that it did not find.
    sized = [
        c
        for c, region in regions_of(columns).items()
        if region.measure in ("", "thickness", "volume", "area")
    ]
    codes = [recipe.missing, table.codes, dict.fromkeys(sized, [0.0])]  # noqa: RUF024
    codes.append({column: item.missing for column, item in listed.items()})
    for pattern, given in spec.missing.items():
        numbers = [number for number in map(_bare_number, given) if number is not None]
        codes.append(dict.fromkeys(matching([pattern], columns), numbers))
    if study := STUDIES.get(spec.format or ""):
        codes += [dict.fromkeys([*listed, *matching(spec.allow, columns)], study.NOT_COLLECTED)]
        codes += [study.missing_codes(columns)]
    recipe.missing = {
        c: blanks for c in columns if (blanks := sorted({v for of in codes for v in of.get(c, ())}))
    }
    for column, item in listed.items():
        if item.categories:
            recipe.categories[column] = item.categories | recipe.categories.get(column, {})
        # A model that learned a code as a blank keeps it so.
        recode = {
            c: f"{v:g}"
            for c, v in item.recode.items()
            if _bare_number(c) not in recipe.missing.get(column, [])
        }
        recipe.values[column] = recode | recipe.values.get(column, {})
    for pattern, factors in spec.units.items():
        for column in matching([pattern], columns):
            recipe.units[column] = recipe.units.get(column, {}) | {
                unit_name(u): f for u, f in factors.items()
            }
    for column in matching([*spec.values, *spec.missing], columns):
        words = declared_words(spec, column)
        recipe.categories[column] = recipe.categories.get(column, {}) | words
        recipe.values[column] = recipe.values.get(column, {}) | {
            word: meaning or "" for word, meaning in words.items() if meaning or _bare_number(word) is None
        }


def _scale(unit: str) -> tuple[float, list[str]] | None:
    """A unit such as ng/ml as a multiple of g/l."""
    parts = [re.fullmatch(r"([kdcmunpf]?)(g|l|mol|m|m3|s)", part) for part in unit.split("/")]
    if not all(parts) or len(parts) > 2:
        return None
    sizes = [_PREFIXES[p[1]] ** (3 if p[2] == "m3" else 1) for p in parts if p]
    return sizes[0] / (sizes[1] if len(sizes) > 1 else 1), [p[2] for p in parts if p]


def _decide_units(
    draft: Draft, column: str, counts: Counter[str], with_unit: np.ndarray, bare: np.ndarray
) -> None:
    """`with_unit` and `bare` are the column's numbers that have a unit, and those that have none."""
    recipe, (usual, *_) = draft.recipe, sorted(counts, key=lambda unit: (-counts[unit], unit))
    if list(counts) == ["%"]:  # as in a workbook, unless other cells leave the sign out
        bare = np.abs(bare[~np.isin(bare, recipe.missing.get(column, []))])
        as_fraction = bool(
            not len(bare) or (bare.max() <= 1 and bare.mean() <= np.abs(with_unit).mean() / 10)
        )
        recipe.units[column] = {"%": 0.01 if as_fraction else 1.0}
        recipe.fractions += [column] * as_fraction
        return
    declared = recipe.units.get(column, {})
    recipe.units[column] = dict.fromkeys(counts, 1.0) | declared
    if counts.keys() <= declared.keys():
        return
    if len(counts) == 1:
        # Someone who writes the unit in just a few cells may do so because it is another.
        in_header = re.search(rf"(?<![a-z]){re.escape(usual)}(?![a-z])", unit_name(column.replace(" ", "_")))
        if len(with_unit) < len(bare) and not (in_header or _ONLY_UNIT.fullmatch(usual)):
            draft.ask(
                column,
                f"Column '{column}' has {len(with_unit)} values in '{usual}' and {len(bare)} with no unit.",
                Answer({"units": {column: {usual: 1}}}, f"if all are in {usual}"),
                Answer({"units": {column: {usual: "FACTOR"}}}, "with its factor to the others' unit"),
            )
        return
    answers = [Answer({"exclude": [column]}, "to leave it out")]
    scales = {unit: scale for unit in counts if (scale := _scale(unit))}
    if len(scales) == len(counts) and all(bases == scales[usual][1] for _, bases in scales.values()):
        factors = {unit: float(f"{size / scales[usual][0]:.6g}") for unit, (size, _) in scales.items()}
        answers.insert(0, Answer({"units": {column: factors}}, f"to convert all to {usual}"))
        recipe.units[column] = factors
    else:
        factors_wanted = {unit: 1 if unit == usual else "FACTOR" for unit in counts}
        answers.append(Answer({"units": {column: factors_wanted}}, f"with each one's factor to {usual}"))
    draft.ask(column, f"Column '{column}' mixes the units {some(list(counts))}.", *answers)


def _midpoints(words: list[str]) -> dict[str, str]:
    """For bands such as 60-69 and 70-79; empty unless all the words are bands that do not overlap."""
    bands = {fold(word): _BAND.fullmatch(fold(word)) for word in words}
    ends = {word: (float(band[1]), float(band[2])) for word, band in bands.items() if band}
    edges = [end for band in sorted(set(ends.values())) for end in band]
    if (
        len(ends) < len(bands)
        or len(ends) > 20
        or edges != sorted(edges)
        or any(a == b for a, b in ends.values())
    ):
        return {}
    return {word: f"{(low + high) / 2:g}" for word, (low, high) in ends.items()}


def _ask_about_blanks(draft: Draft, column: str, words: list[str], numbers: np.ndarray) -> None:
    """'None' may be a count of 0, and 'ND' may be not detected or not done."""
    if not len(numbers) or numbers.min() < 0:
        return
    zero_fits = numbers.min() <= max(1, np.ptp(numbers) / 2)
    for spellings, meaning, possible in [
        (ZERO_OR_BLANK, 0, zero_fits),
        (UNDETECTED_OR_BLANK, "<LOD", len(np.unique(numbers)) > 2),
    ]:
        if possible and (doubtful := sorted({tidy(word) for word in words if fold(word) in spellings})):
            sense = "0" if meaning == 0 else "not detected"
            answers = [Answer({"values": {column: dict.fromkeys(doubtful, meaning)}}, f"if it means {sense}")]
            answers.append(Answer({"missing": {column: doubtful}}, "if the value is unknown"))
            draft.ask(column, f"Column '{column}' has {some(doubtful)} among its numbers.", *answers)
            draft.mean(column, {fold(spelling(word)): str(meaning) for word in doubtful})


def _decide_strays(draft: Draft, table: RawTable, column: str, rows: np.ndarray, few: bool) -> None:
    """A few remarks among numbers are blanks. Words that are many, or may be amounts, need an answer."""
    cells = table.cells[column].iloc[rows]
    words = sorted({tidy(cell) for cell in cells})
    draft.recipe.stray += sorted({fingerprint(column, cell) for cell in cells})
    if few and not any(_AMOUNT.fullmatch(fold(word)) for word in words):
        draft.notes.append((column, f"{places(table, column, rows)}: not a number, read as blank."))
        return
    answers = [
        Answer({"exclude": [column]}, "to leave it out"),
        Answer({"text": [column]}, "if all are categories"),
    ]
    if len(words) <= 10:
        answers.insert(0, Answer({"missing": {column: words}}, "if the words mean blank"))
        answers.append(
            Answer({"values": {column: dict.fromkeys(words, "NUMBER")}}, "with what each stands for")
        )
    text = (
        f"Column '{column}' mixes numbers with {len(rows)} other cells, such as '{tidy(cells.iloc[0])[:40]}'"
    )
    draft.ask(column, f"{text} in {table.where(column, rows[0])}.", *answers)


def _is_numbers(draft: Draft, table: RawTable, column: str, must_be: bool) -> bool:
    """If it is, this also decides what its words and units mean."""
    recipe = draft.recipe
    decimal = "," if column in recipe.commas else "."
    parsed, declared = table.parsed(column, decimal), recipe.values.get(column, {})
    if any(np.isinf(cell.number) and not cell.sign for cell in map(written, declared.values())):
        return False  # the cohort file gives it words
    numbers = np.where(np.isinf(parsed.numbers), table.numbers(column), parsed.numbers)
    words = [word if fold(spelling(word)) not in declared else "" for word in parsed.words]
    numbers[parsed.rows_of([not word for word in words])] = np.nan
    if not any(words) and not np.isinf(numbers).any():
        return True
    cells = [written(word, decimal) for word in words]
    cells = [
        cell if np.isfinite(cell.number) else written(word, "." if decimal == "," else ",")
        for word, cell in zip(words, cells)
    ]
    counts = np.bincount(parsed.codes, minlength=len(words))
    units: Counter[str] = Counter()
    for cell, count in zip(cells, counts):
        units[cell.unit] += count
    del units[""]
    # Any word after a space is a unit, if most cells have it.
    shared = len(units) == 1 and 2 * units.total() > np.isfinite(numbers).sum() and " " in "".join(words)
    unknown = {u for u in units if not (is_unit(u) or shared or u in recipe.units.get(column, {}))}
    numbers[parsed.rows_of([cell.unit in unknown for cell in cells])] = np.inf
    beyond = parsed.rows_of([bool(cell.sign) and np.isinf(cell.number) for cell in cells])
    yes_or_no = parsed.rows_of([fold(word) in BOOLEANS for word in words])
    if not np.isin(numbers[np.isfinite(numbers)], [0, 1, *recipe.missing.get(column, [])]).all():
        numbers[yes_or_no] = np.inf  # beside 1 and 2, or among counts, yes need not be 1
    strays = np.setdiff1d(np.flatnonzero(np.isinf(numbers)), beyond)
    n_numbers = np.isfinite(np.delete(numbers, yes_or_no)).sum()
    signed = len(parsed.rows_of([bool(cell.sign) for cell in cells]))
    banded = 2 * (len(strays) + signed) > len(strays) + n_numbers
    if banded and (bands := _midpoints(table.cells[column].iloc[strays].unique().tolist())):
        draft.mean(column, bands)
        strays, n_numbers = strays[:0], n_numbers + len(strays)
    few = len(strays) <= max(2, n_numbers / 10)
    if not must_be and (len(strays) or len(beyond)):
        measured = len(np.unique(numbers[np.isfinite(numbers)])) > 10
        if len(strays) >= n_numbers or not (few or measured):
            return False
    if len(strays):
        _decide_strays(draft, table, column, strays, few)
    if known := Counter({unit: count for unit, count in units.items() if unit not in unknown}):
        has_unit = np.isin(np.arange(len(numbers)), parsed.rows_of([bool(cell.unit) for cell in cells]))
        finite = np.isfinite(numbers)
        _decide_units(draft, column, known, numbers[finite & has_unit], numbers[finite & ~has_unit])
    _ask_about_blanks(draft, column, words, numbers[np.isfinite(numbers)])
    recipe.open_limits += [column] * limits_collide(parsed, decimal)
    return True


def _answers_like_blanks(table: RawTable, column: str) -> dict[str, str | None]:
    """'-' beside '+' is negative, and 'NA' among other codes of two letters is one of them."""
    parsed = table.parsed(column)
    if not any(tidy(word) in (*DASHES, "+", "NA") for word in parsed.words):
        return {}
    spellings = {spelling(cell) for cell in table.worded(column).unique()}
    if dash_is_an_answer(spellings):
        return dict(SIGNS)
    others = {word for word in spellings if word.casefold() not in BLANKS}
    coded = "NA" in spellings and len(others) > 1 and all(re.fullmatch("[A-Z]{2}", word) for word in others)
    if not coded or all(re.fullmatch("[ACGT]{2}|AD|CN", word) for word in others):
        return {}
    blank_elsewhere = (c for c in table.cells.columns if c != column and "NA" in table.parsed(c).words)
    return {"na": "NA (code)"} if _PLACE.fullmatch(key(column)) or not any(blank_elsewhere) else {}


def draft_recipe(
    table: RawTable, columns: list[str], spec: CohortSpec, start: Recipe, items: dict[str, Item]
) -> Draft:
    """How to recode these columns. `start` holds how the files were read."""
    draft = Draft(recipe := Recipe(source=start.source, visit_order=start.visit_order))
    add_declared(recipe, table, columns, spec, items)
    texts = {*matching([*spec.text, spec.site or ""], columns)}
    texts |= {column for column in columns if key(column) in items and items[key(column)].categories}
    for reading in recipe.source.tables:
        in_file = [
            column for column in columns if table.origin[column] == reading.name and column not in texts
        ]
        commas, pairs, questions = decide_marks(table, in_file, reading)
        recipe.commas += commas
        texts.update(pairs)
        draft.questions += questions.items()
    regions = regions_of(columns)
    for column in columns:
        words: dict[str, str | None] = {}
        if labels := table.labels.get(column):
            if yes_or_no := table.yes_or_no(column):
                draft.mean(column, dict(yes_or_no))
            elif table.text(column).dropna().isin(labels).all() and len(labels) > 1:
                words = {fold(code): label for code, label in labels.items()}
        words |= _answers_like_blanks(table, column)
        measured = column in regions or (key(column) in items and any(np.isfinite(items[key(column)].valid)))
        if (measured or not words) and column not in texts and _is_numbers(draft, table, column, measured):
            recipe.numbers.append(column)
            recipe.categories.pop(column, None)
        else:
            recipe.texts.append(column)
            recipe.values.pop(column, None)
            recipe.categories[column] = words | recipe.categories.get(column, {})
    recipe.categories = {column: meanings for column, meanings in recipe.categories.items() if meanings}
    recipe.values = {column: meanings for column, meanings in recipe.values.items() if meanings}
    for column in matching(spec.units, recipe.texts):
        raise UserError(f"'units:' names the column '{column}', which holds categories and not numbers.")
    return draft
