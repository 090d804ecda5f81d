"""Registered models: a fit on all subjects, with the recipe that turns raw rows into its input."""

from collections.abc import Mapping
from typing import Any, ClassVar, NotRequired, TypedDict

import numpy as np
import pandas as pd

from adml.data.recipe import Recipe
from adml.errors import TooLargeError, UserError
from adml.methods import catalog
from adml.methods.graph_fusion.encoders import Encoders
from adml.methods.graph_fusion.generator import TabularDiffusion
from adml.models import state
from adml.models.known.predictor import Estimate
from adml.models.preprocessing.preprocessor import Preprocessor, as_frame
from adml.models.runtime import chunked
from adml.models.state import State
from adml.models.target import Target
from adml.models.training import on_arrays
from adml.serving import cautions, explanation
from adml.serving.absent_tables import with_absent_tables
from adml.serving.explanation import Reasons
from adml.serving.fingerprints import comparable_cells, fingerprints, row_hashes
from adml.serving.migration import from_format_1
from adml.serving.parsed_elsewhere import Doubts, repaired

CHECK_ROWS = 12
MAX_SAMPLE_CELLS = 50_000_000
MAX_REQUESTED_SAMPLES = 100_000


class StoredModel(TypedDict):
    kind: str  # of the product
    cohort: dict[str, Any]  # its "name", "classes" and "digest", and whether it is "simulated"
    recipe: str  # as JSON
    model: State
    facts: dict[str, Any]
    fingerprints: NotRequired[np.ndarray]  # of a classifier's training rows
    check: NotRequired[State]  # made-up "rows", and its numbers "p" for them


class Served:
    """A stored model that is ready to answer."""

    preprocessor: Preprocessor
    takes_subjects: ClassVar[bool] = True  # whether a request holds subjects' rows

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self.kind: str = stored["kind"]
        self.classes: list[str] = stored["cohort"]["classes"]
        self.recipe = Recipe.from_json(stored["recipe"])

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The answer for rows that the recipe has recoded."""
        raise NotImplementedError

    def respond(self, request: Any, *, maybe_csv: bool = False, max_rows: int | None = None) -> pd.DataFrame:
        """The answer to a table, or to CSV as bytes, with None in place of NaN, which JSON lacks.

        `maybe_csv` says that another program may have parsed the table from CSV, and so changed it.
        """
        rows, doubts = self._rows(request, maybe_csv, max_rows)
        answer = self.predict(rows)
        for doubted, warning in doubts:
            if "warning" not in answer or len(doubted) != len(answer):
                raise UserError(f"The request is ambiguous ({warning}). Send it to `adml serve`.")
            answer.loc[doubted, "warning"] = (answer["warning"][doubted] + f"; {warning}").str.lstrip("; ")
        return _for_json(answer)

    def _rows(self, request: Any, maybe_csv: bool, max_rows: int | None) -> tuple[pd.DataFrame, Doubts]:
        if not isinstance(request, bytes):
            _require_few(request := _frame(request), max_rows)
        rows, doubts = self._recoded(request, maybe_csv)
        _require_few(rows, max_rows)
        return rows, doubts

    def _recoded(self, request: Any, maybe_csv: bool) -> tuple[pd.DataFrame, Doubts]:
        if isinstance(request, bytes):
            return self.recipe.read([request])[1], []
        frame, doubts = repaired(request, self.recipe, self.preprocessor) if maybe_csv else (request, [])
        return self.recipe.recode(frame), doubts

    def seal(self, training_rows: pd.DataFrame) -> None:
        """Add to `stored` what later checks compare with."""
        rows = self.preprocessor.made_up(CHECK_ROWS)
        plain = rows.astype(object).where(rows.notna(), None).to_dict("list")
        self.stored["check"] = {"rows": plain, "p": self.checked(rows)}

    def reproduces_checks(self) -> bool:
        """Whether it still gives the answers that it gave, when it was fitted, for made-up rows."""
        if not (check := self.stored["check"]):
            return True
        try:
            answers = self.checked(pd.DataFrame(check["rows"]))
        except (KeyError, ValueError, RuntimeError):  # its state no longer fits the code at all
            return False
        return answers.shape == check["p"].shape and np.allclose(answers, check["p"], atol=1e-4, rtol=1e-4)

    def checked(self, rows: pd.DataFrame) -> np.ndarray:
        """The numbers that a check compares."""
        raise NotImplementedError


class ServedClassifier(Served):
    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        self.model = catalog.rebuild(stored["model"])
        self.preprocessor = self.model.preprocessor_

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A `p_<class>` per class, the decision, any warning, whether it screens positive, and how sure."""
        screened = cautions.screen(self.model, self.completed(rows))
        answered, n_classes = screened.answered, len(self.classes)
        estimate = Estimate(
            *(np.full((len(rows), *shape), np.nan) for shape in ([n_classes], [], [], [n_classes], []))
        )
        for whole, part in zip(
            estimate, self.model.predictor.estimate(screened.raw[answered]) if answered.any() else ()
        ):
            whole[answered] = part
        classes = np.array(self.classes)
        columns = Target(classes).output_columns(estimate.p, self.model.decisions(estimate.p))
        plausible = [
            None if np.isnan(low) else "|".join(classes[row])
            for low, row in zip(estimate.low, self.model.plausible(estimate))
        ]
        columns |= {
            "warning": cautions.with_gaps(self.preprocessor, screened, estimate.kept),
            "above_threshold": pd.arrays.BooleanArray(self.model.above_threshold(estimate.p), ~answered),
            "risk_low": estimate.low,
            "risk_high": estimate.high,
            "plausible": pd.array(plausible, dtype="str"),
        }
        return pd.DataFrame(columns)

    def reasons(self, rows: pd.DataFrame) -> tuple[cautions.Screened, list[Reasons | None]]:
        """For rows that are `completed`. None for a row that gets no probability."""
        screened = cautions.screen(self.model, rows)
        pairs = zip(screened.raw, screened.answered)
        return screened, [
            explanation.reasons_for(self.model, raw) if answered else None for raw, answered in pairs
        ]

    def explain(self, request: Any, level: str, max_rows: int) -> pd.DataFrame:
        """As `respond`, with each row's contributions. `row` is 1 for the request's first."""
        explanation.parts_of(self.preprocessor.layout, level)
        rows = self.completed(self._rows(request, False, max_rows)[0])
        table = explanation.table(self.model, rows, *self.reasons(rows), level)
        table.insert(0, "row", table.index + 1)
        return _for_json(table.reset_index(drop=True))

    def completed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With blanks for each modality or table that is absent as a whole, unless it seems misspelt."""
        return with_absent_tables(rows, self.preprocessor.layout, self.recipe)

    def checked(self, rows: pd.DataFrame) -> np.ndarray:
        return self.model.probabilities(self.preprocessor.encode(rows))

    def seal(self, training_rows: pd.DataFrame) -> None:
        super().seal(training_rows)
        self.stored["fingerprints"] = fingerprints(self.preprocessor, training_rows)

    def trained_on(self, rows: pd.DataFrame) -> np.ndarray:
        """Which of these rows were among its training rows, as far as their values can tell."""
        return np.isin(row_hashes(comparable_cells(self.preprocessor, rows)), self.stored["fingerprints"])


class ServedEncoder(Served):
    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        self.preprocessor = Preprocessor(stored["model"]["table"])
        self.members = [on_arrays(Encoders(member)) for member in stored["model"]["members"]]

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Every member's embedding of every modality, as `<modality>.<member>.<dimension>`."""
        raw, first = self.preprocessor.encode(rows), self.stored["model"]["members"][0]
        X = self.preprocessor.transform(raw)
        embedded = np.hstack([chunked(member, X) for member in self.members])
        embedded[np.isnan(raw).all(1)] = np.nan
        shape = np.ndindex(len(self.members), len(first["encoders"]), first["settings"]["embedding"])
        return pd.DataFrame(
            embedded, columns=[f"{first['encoders'][m]['name']}.{i}.{d}" for i, m, d in shape]
        )

    def checked(self, rows: pd.DataFrame) -> np.ndarray:
        return self.predict(rows).to_numpy()


class ServedGenerator(Served):
    takes_subjects = False

    def __init__(self, stored: StoredModel) -> None:
        super().__init__(stored)
        self.preprocessor = Preprocessor(stored["model"]["table"])
        self.model = TabularDiffusion().restore(self.preprocessor, self.classes, stored["model"]["members"])

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        if n > (limit := MAX_SAMPLE_CELLS // len(self.preprocessor.columns)):
            raise TooLargeError(
                f"This generator makes at most {limit:,} subjects at a time. Vary the seed for more."
            )
        rows, labels = self.model.sample(n, random_state=seed)
        return pd.concat([rows, pd.Series(labels, name="synthetic_class")], axis=1)

    def seal(self, training_rows: pd.DataFrame) -> None:
        self.stored["check"] = {}  # samples vary between machines

    def _recoded(self, request: Any, maybe_csv: bool) -> tuple[pd.DataFrame, Doubts]:
        return request, []

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        asked = {"seed": 0} | rows.iloc[0].to_dict()
        if (
            len(rows) > 1
            or set(asked) != {"n", "seed"}
            or not all(str(v).isdecimal() for v in asked.values())
        ):
            raise UserError("Send a generator one row: a whole number 'n' and, if you like, a whole 'seed'.")
        if (
            len(str(asked["n"])) > 20
            or len(str(asked["seed"])) > 9
            or int(asked["n"]) > MAX_REQUESTED_SAMPLES
        ):
            raise TooLargeError(
                f"Ask for at most {MAX_REQUESTED_SAMPLES:,} subjects, with a seed of up to 9 digits."
            )
        return self.sample(int(asked["n"]), int(asked["seed"]))


KINDS: dict[str, type[Served]] = {
    "classifier": ServedClassifier,
    "encoder": ServedEncoder,
    "generator": ServedGenerator,
}


def dumps(stored: StoredModel, training_rows: pd.DataFrame) -> bytes:
    KINDS[stored["kind"]](stored).seal(training_rows)
    return state.dumps(stored)


def loads(data: bytes) -> Served:
    """A stored model, unless today's code would answer otherwise than it did when it was scored."""
    stored, version = state.loads_with_format(data)
    model = KINDS[stored["kind"]](from_format_1(stored) if version == 1 else stored)
    if not model.reproduces_checks():
        raise UserError(
            "This model does not reproduce its check predictions: adml or a library has changed since it was "
            "fitted, so its scores no longer describe it. `adml run` on its cohort fits and promotes it anew."
        )
    return model


def _for_json(answer: pd.DataFrame) -> pd.DataFrame:
    blank = answer.isna().to_numpy()
    gaps = {
        j: np.where(blank[:, j], np.array(None), answer.iloc[:, j].to_numpy(object))
        for j in np.flatnonzero(blank.any(0))
    }
    return answer.assign(
        **{answer.columns[j]: pd.Series(cells, answer.index, object) for j, cells in gaps.items()}
    )


def _require_few(rows: pd.DataFrame, max_rows: int | None) -> None:
    if max_rows and len(rows) > max_rows:
        raise TooLargeError(f"A request may have {max_rows:,} rows, not {len(rows):,}. Send fewer at a time.")


def _frame(request: Any) -> pd.DataFrame:
    one_row = isinstance(request, Mapping) and not any(np.ndim(value) for value in request.values())
    try:
        frame = as_frame([{k: np.asarray(v).item() for k, v in request.items()}] if one_row else request)
    except (TypeError, ValueError) as error:
        raise UserError(f"Send a table with named columns ({error}).") from None
    if not len(frame):
        raise UserError("The request has no rows.")
    return frame
