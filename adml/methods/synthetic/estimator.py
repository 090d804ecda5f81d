"""The generator as an estimator: tables in, tables out."""

from typing import Any, Literal, Self, TypedDict

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from adml.errors import UserError
from adml.methods.synthetic import generator
from adml.methods.synthetic.blanks import BlankPatterns, fit_blanks, with_blanks
from adml.methods.synthetic.completion import complete
from adml.methods.synthetic.generator import Generator, GeneratorState, generator_step, in_turn
from adml.methods.synthetic.marginals import fit_marginals
from adml.models.estimator import Estimator
from adml.models.known import sketch
from adml.models.known.blanks import Blanks, tempered
from adml.models.known.fitting import fit_sketch
from adml.models.preprocessing.preprocessor import Preprocessor, PreprocessorState, as_frame
from adml.models.runtime import limited
from adml.models.settings import configurable, default
from adml.models.steps import Step
from adml.models.training_data import TrainingData

Classes = Literal["balanced", "cohort"]


class Population(TypedDict):
    """What the members do not know of the cohort."""

    shares: np.ndarray  # of its classes
    blanks: list[BlankPatterns]
    classifier: Blanks  # tells the class from any known columns


class DiffusionState(TypedDict):
    table: PreprocessorState
    members: list[GeneratorState]
    columns: list[str]  # of X, in its order
    population: Population | None  # a generator of format 1 has none


def state_of(data: TrainingData, members: list[Any]) -> DiffusionState:
    """The members share marginals that are fitted on all rows, and so are finer than their own."""
    given, marginals = data.given, fit_marginals(data.rows, data.preprocessor.is_text, data.target.n_outputs)
    members = [member | {"marginals": marginals} for member in members]
    population: Population = {
        "shares": np.bincount(given.y) / len(given.y),
        "blanks": fit_blanks(data.preprocessor.encode(given.X), given.y, given.groups),
        "classifier": fit_sketch(data)[0],
    }
    return {
        "table": data.preprocessor.state,
        "members": members,
        "columns": data.columns,
        "population": population,
    }


@configurable
class TabularDiffusion(Estimator):
    """Makes synthetic subjects like those of a table. They are not anonymous: guard them like the table.

    Parameters
    ----------
    generator
        The diffusion model: its `denoiser`, `schedule`, `sampler` and training.

    `Estimator` describes the other parameters.

    Attributes
    ----------
    columns_
        Those that it makes, in the order of X.
    left_out_
        The columns that too few people have, or differ in.

    Examples
    --------
    >>> synthetic, labels = TabularDiffusion().fit(X, y).sample(500)
    """

    generator: Generator = default(Generator())

    def step(self) -> Step:
        return generator_step(self.generator)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names each row's person."""
        with limited(self.threads):
            data = self.prepare(X, y, groups)
        self.n_features_in_ = len(data.columns)
        (members,) = data.fit_members([self.step()], self.n_jobs, self.threads).values()
        with limited(self.threads):
            return self.restore(state_of(data, list(members.values())), data.target.classes)

    def restore(self, state: DiffusionState, classes: Any) -> Self:
        """Become the model that `state_` describes."""
        self.state_, self.preprocessor_, self.classes_ = (
            state,
            Preprocessor(state["table"]),
            np.asarray(classes),
        )
        self.members_ = state["members"]
        lacking = np.any([np.isnan(m["marginals"]["values"]).any((0, 2)) for m in self.members_], axis=0)
        made = dict(zip(self.preprocessor_.columns, ~lacking & ~state["table"]["unused"]))
        self.columns_ = [column for column in state["columns"] if made.get(column)]
        self.left_out_ = [column for column, is_made in made.items() if not is_made]
        return self

    def sample(
        self, n: int, *, random_state: int | None = None, classes: Classes = "balanced", blanks: bool = False
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """`n` subjects and their labels, with the decimals of X and within its ranges.

        Parameters
        ----------
        random_state
            By default, the estimator's.
        classes
            "balanced" for equally many of each, or "cohort" for their shares in y.
        blanks
            Whether to leave cells blank as they are in X.
        """
        check_is_fitted(self)
        if n < 1:
            raise UserError(f"Cannot make {n} subjects. Ask for at least one.")
        if classes not in ("balanced", "cohort"):
            raise UserError(f"The classes are 'balanced' or as in the 'cohort', not {classes!r}.")
        seed, shares = self._seed(random_state), np.ones(len(self.classes_))
        y = in_turn(self._population()["shares"] if classes == "cohort" else shares, n)
        # A generator of format 1 still gives the rows that it gave for a seed.
        raw = generator.sample(self.members_, y, seed, even=bool(self.state_["population"]))
        raw = with_blanks(raw, y, self._population()["blanks"], seed + 1) if blanks else raw
        return self.preprocessor_.decode(raw)[self.columns_], self.classes_[y]

    def complete(
        self, X: Any, y: Any = None, *, random_state: int | None = None
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows of X with their blanks and absent columns drawn given the rest, and their labels.

        Without `y`, each row's class is drawn first. Repeat a row to get several draws for it.
        """
        check_is_fitted(self)
        table, frame = self.preprocessor_, as_frame(X)
        if not len(frame) or frame.columns.intersection(table.columns).empty:
            raise UserError(
                f"There is no row with any of the generator's columns, such as '{table.columns[0]}'."
            )
        frame = frame.reindex(columns=table.inputs)
        raw, rng = (known := table.encode(frame)).copy(), np.random.default_rng(self._seed(random_state))
        labels = self._likely_classes(raw, rng) if y is None else pd.Index(self.classes_).get_indexer(y)
        if len(labels) != len(raw) or (labels < 0).any():
            raise UserError(
                f"y must give each of the {len(raw)} rows one of: {', '.join(map(str, self.classes_))}."
            )
        member_of = rng.permutation(max(len(raw), len(self.members_)))[: len(raw)] % len(self.members_)
        for k in np.unique(member_of):
            rows = member_of == k
            raw[rows] = complete(self.members_[k], raw[rows], labels[rows], int(rng.integers(2**31)))
        if table.settings.combat:
            raw = np.where(np.isnan(known), table.at_own_sites(frame, raw), table.as_written(frame))
        rows = table.decode(raw).set_axis(frame.index)
        for column, unseen in table.unseen(frame, known).items():  # a rare category stays
            if column in rows:
                rows.loc[unseen, column] = frame[column][unseen].astype("str").to_numpy()
        return rows[self.columns_], self.classes_[labels]

    def _likely_classes(self, raw: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        fitted, known = self._population()["classifier"], self.preprocessor_.known_features(raw)
        logits = sketch.read(fitted["sketch"], self.preprocessor_.transform(raw), known).logits
        p = softmax(np.log(self._population()["shares"]) + tempered(logits, fitted["slope"], known), axis=1)
        return (p.cumsum(1)[:, :-1] < rng.random((len(p), 1))).sum(1)

    def _population(self) -> Population:
        if not self.state_["population"]:
            raise UserError(
                "This generator was stored without its cohort's class shares and blanks. "
                "`adml run` fits one with them."
            )
        return self.state_["population"]

    def _seed(self, given: int | None) -> int:
        seed = self.random_state if given is None else given
        return int(np.random.default_rng().integers(2**31)) if seed is None else seed
