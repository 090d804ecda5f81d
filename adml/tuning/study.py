"""One study. Each trial follows from the seed and the trials before it, and is stored only once it has ended.

So a kill leaves nothing half written, and the study that resumes is the study that would have run.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial
from scipy.special import ndtri

from adml.tuning.importance import importances
from adml.tuning.objective import Score
from adml.tuning.space import Space
from adml.tuning.storage import StudyStorage

RANDOM_DRAWS = 4  # of a group's settings, before TPE takes over
REDRAWS = 30  # to avoid settings that were tried; a small space of choices may have no others left
SPLITS_BEFORE_PRUNING = 2
FIRST_DRAWS = 2  # that every group gets, before its share of the trials follows its effect
STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass
class Trial:
    number: int
    settings: dict[str, Any]  # by dotted key
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    scores: list[Score] = field(default_factory=list)  # after one inner split, after two, ...
    failure: str | None = None
    started: float = field(default_factory=lambda: datetime.now().timestamp(), compare=False)

    @property
    def loss(self) -> float | None:
        return self.scores[-1].loss if self.state == "complete" else None


class Study:
    def __init__(
        self, storage: StudyStorage, name: str, space: Space, seed: int, limit: int | None = None
    ) -> None:
        """With a `limit`, stored trials beyond that many are ignored."""
        self.storage, self.name, self.space, self.seed = storage, name, space, seed
        self.limit = limit
        with storage.locked():
            self._stored = optuna.create_study(
                storage=storage.backend, study_name=name, direction="minimize", load_if_exists=True
            )
            self.trials = [_read(frozen) for frozen in _own_trials(self._stored)[:limit]]

    @property
    def chosen(self) -> Trial | None:
        return self.choices()[-1] if self.trials else None

    def choices(self) -> list[Trial | None]:
        """After each trial: the best that has beaten the first by more than luck would, or else the first."""
        best, choices = None, list[Trial | None]()
        for trial in self.trials:
            if trial.loss is not None and (
                best is None or (trial.loss < best.scores[-1].loss and _displaces(trial, self.trials[0]))
            ):
                best = trial
            choices.append(best)
        return choices

    def ask(self) -> Trial:
        """First the model as it stands; then the choice so far, with one group of settings drawn anew."""
        number, chosen = len(self.trials), self.chosen
        if number == 0:
            return Trial(0, self.space.start())
        keys, alike = self._turn() if chosen else (list(self.space.dimensions), self.trials[1:])
        history = self._in_memory([self.trials[0], *alike], keys)
        for attempt in range(REDRAWS):
            seed = int(np.random.default_rng([self.seed, number, attempt]).integers(2**31))
            history.sampler = (
                optuna.samplers.RandomSampler(seed)
                if attempt
                else optuna.samplers.TPESampler(n_startup_trials=1 + RANDOM_DRAWS, seed=seed)
            )
            drawn = history.ask({key: self.space.dimensions[key].distribution for key in keys}).params
            settings = (chosen.settings if chosen else {}) | {
                key: self.space.dimensions[key].setting(value) for key, value in drawn.items()
            }
            if all(settings != trial.settings for trial in self.trials):
                break
        return Trial(number, settings)

    def _turn(self) -> tuple[list[str], list[Trial]]:
        """The group of settings to draw next, so that upstream work recurs, and the trials that drew it.

        A group gets trials in proportion to how far its draws have moved the loss, up or down. On a tie
        the last comes first, since it is the cheapest to refit.
        """
        turns = []
        for keys in reversed(self.space.groups().values()):
            drew = [
                (trial, start)
                for trial, start in zip(self.trials[1:], self.choices())
                if start and any(trial.settings.get(key) != start.settings.get(key) for key in keys)
            ]
            moved = sum(
                abs(t.scores[-1].loss - start.scores[len(t.scores) - 1].loss) for t, start in drew if t.scores
            )
            claim = (-min(len(drew), FIRST_DRAWS), (moved + 1e-9) / max(len(drew), 1) ** 2)
            is_open = not self.space.is_used_up(keys, [trial.settings for trial in self.trials])
            turns.append(((is_open, claim), keys, [trial for trial, _ in drew]))
        return max(turns, key=lambda turn: turn[0])[1:]

    def should_prune(self, trial: Trial) -> bool:
        """Whether the choice so far did clearly better on the same inner splits."""
        done, chosen = len(trial.scores), self.chosen
        if chosen is None or done < SPLITS_BEFORE_PRUNING:
            return False
        return chosen.scores[done - 1].clearly_beats(trial.scores[-1])

    def tell(self, trial: Trial) -> list[Trial]:
        """Store an ended trial, and return those that are new to the storage.

        If another process has stored that number, its trial stands.
        """
        with self.storage.locked():
            stored = _own_trials(self._stored)
            new = [trial, *self._carried_over(trial)] if len(stored) <= trial.number else []
            for each in new:
                self._stored.add_trial(self._frozen(each, self.space.dimensions, STATES[each.state]))
        self.trials = [*self.trials, *(new or [_read(stored[trial.number])])][: self.limit]
        return new[: self.limit]

    def _carried_over(self, first: Trial) -> list[Trial]:
        """The later trials of this study as other code ran it, if today's reproduces its first trial.

        A study's name ends in a hash that includes adml's code, so an upgrade gives it a new name.
        """
        if first.number or first.state != "complete":
            return []
        stem, longest = self.name.rpartition(" · ")[0], list[Trial]()
        ours = {key: dimension.distribution for key, dimension in self.space.dimensions.items()}
        for name in optuna.get_all_study_names(self.storage.backend):
            if stem and name != self.name and name.rpartition(" · ")[0] == stem:
                frozen = _own_trials(optuna.load_study(study_name=name, storage=self.storage.backend))
                trials = list(map(_read, frozen))
                same_space = {key: d for each in frozen for key, d in each.distributions.items()} == ours
                if len(trials) > len(longest) + 1 and same_space and _agree(trials[0], first):
                    longest = trials[1:]
        return longest

    def importances(self) -> dict[str, float]:
        """Of the settings that clearly matter. Trials are compared on the inner splits that all have run."""
        scored = [trial for trial in self.trials if trial.state != "failed"]
        last = min((len(trial.scores) for trial in scored), default=0) - 1
        return importances(self.space, [(trial.settings, trial.scores[last].loss) for trial in scored])

    def _in_memory(self, trials: Sequence[Trial], keys: Iterable[str]) -> optuna.Study:
        study = optuna.create_study(direction="minimize")
        # TPE passes over failed trials. As pruned ones they rank last, and it steers away from them.
        study.add_trials(
            self._frozen(t, keys, TrialState.PRUNED if t.state == "failed" else STATES[t.state])
            for t in trials
        )
        return study

    def _frozen(self, trial: Trial, keys: Iterable[str], state: TrialState) -> FrozenTrial:
        dimensions = self.space.dimensions
        inside = {
            key: dimensions[key].parameter(trial.settings[key]) for key in keys if key in trial.settings
        }
        params = {key: value for key, value in inside.items() if value is not None}
        frozen = create_trial(
            state=state,
            value=trial.loss,
            params=params,
            distributions={key: dimensions[key].distribution for key in params},
            intermediate_values={step: score.loss for step, score in enumerate(trial.scores, 1)},
            user_attrs={"failure": trial.failure} if trial.failure else {},
            system_attrs={"adml": asdict(trial)},
        )
        frozen.datetime_start = datetime.fromtimestamp(trial.started)
        return frozen


def _displaces(trial: Trial, first: Trial) -> bool:
    """The more trials, the likelier a lucky one.

    So trial n needs a gain that luck would give once in 20 n times.
    """
    errors = -ndtri(0.05 / trial.number)
    return first.state != "complete" or trial.scores[-1].clearly_beats(first.scores[-1], errors)


def _read(frozen: FrozenTrial) -> Trial:
    stored = frozen.system_attrs["adml"]
    return Trial(**stored | {"scores": [Score(**score) for score in stored["scores"]]})


def _own_trials(study: optuna.Study) -> list[FrozenTrial]:
    """A trial that was added by hand has no scores on the inner splits, and is passed over."""
    return [frozen for frozen in study.get_trials(deepcopy=False) if "adml" in frozen.system_attrs]


def _agree(one: Trial, other: Trial) -> bool:
    ours, theirs = ([loss for score in trial.scores for loss in score.blocks] for trial in (one, other))
    return (
        one.settings == other.settings and len(ours) == len(theirs) and np.allclose(ours, theirs, atol=1e-5)
    )
