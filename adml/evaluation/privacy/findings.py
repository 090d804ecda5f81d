"""An audit over all folds, and its conclusion in plain words. The card and the report both print these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adml.evaluation.privacy.gaps import MIN_PEOPLE, PEOPLE, Gap, metric_names

STANDARD_ERRORS = 2.33  # chance exceeds this in one audit of 100, for each measure
ENOUGH_PEOPLE = 50  # held out, over all folds; with fewer, an AUC of 0.6 passes for chance
SLIGHT = 0.05  # a gap up to this, unless it is in near copies
NOT_AUDITED = "No privacy audit was made: an earlier release stored this result. Training it again makes one."


class Measure(NamedTuple):
    title: str
    meaning: str
    finding: str  # what a gap says


MEMBERSHIP = "membership_auc"
GENERATOR_MEASURES = {
    MEMBERSHIP: Measure(
        "Membership inference",
        "the AUC of telling training from held-out people by how near the nearest synthetic row is",
        "someone who holds a person's record can tell better than by chance whether it was used",
    ),
    "near_copies": Measure(
        "Near copies",
        "the share of people to whom a synthetic row is over three times as near as any other real person",
        "some synthetic rows are copies or near copies of real people",
    ),
    "attribute_inference": Measure(
        "Attribute inference",
        "the share of a person's hidden values that the nearest synthetic row on the others gets right",
        "a person's unknown values are easier to guess if their record was used",
    ),
    "singling_out": Measure(
        "Singling out",
        "the share of people whom a rule made from a synthetic row fits, and nobody else",
        "descriptions taken from synthetic rows pick out single people more often if their record was used",
    ),
}
CLASSIFIER_MEASURES = {
    MEMBERSHIP: Measure(
        "Membership inference",
        "the AUC of telling training from held-out people by the probability given to their true class",
        "someone who holds a person's record and diagnosis, and can query the model, can tell better than "
        "by chance whether that record was used",
    )
}


def margin(gap: Gap) -> float:
    """The largest gap that is put down to chance."""
    return STANDARD_ERRORS * gap.error


@dataclass(frozen=True)
class Audit:
    of_generator: bool  # or else of a classifier
    gaps: dict[str, Gap]  # of the measures that are defined
    people: int  # held out, in one repeat
    by_site: bool  # whether the held-out people are from other sites than the training people

    @property
    def measures(self) -> dict[str, Measure]:
        return GENERATOR_MEASURES if self.of_generator else CLASSIFIER_MEASURES

    @property
    def leaks(self) -> list[str]:
        """The measures whose gap is beyond chance."""
        return [name for name, gap in self.gaps.items() if gap.size > margin(gap) + 1e-9]

    @property
    def why_undefined(self) -> str:
        if self.people:
            return "The synthetic and the real rows have too few columns in common that vary."
        return f"No fold has {MIN_PEOPLE} held-out and {MIN_PEOPLE} training people who can be compared."

    def conclusion(self) -> str:
        return " ".join(filter(None, [self._finding(), self._site_caveat(), self._limit()]))

    def _finding(self) -> str:
        subject = "the synthetic rows give" if self.of_generator else "the model's outputs give"
        if not self.gaps:
            return f"The audit is undefined. {self.why_undefined}"
        if leaks := self.leaks:
            widest = max(self.gaps[name].size for name in leaks)
            amount = "a little" if widest <= SLIGHT and "near_copies" not in leaks else "information"
            findings = "; ".join(self.measures[name].finding for name in leaks)
            return f"The audit found that {subject} away {amount} about the training people: {findings}."
        if self.people < ENOUGH_PEOPLE:
            return (
                f"With {self.people} held-out people, there are too few to tell whether {subject} away "
                f"anything about the training people. It takes {ENOUGH_PEOPLE}."
            )
        missed = 0.5 + margin(self.gaps[MEMBERSHIP])
        return (
            f"The audit found no sign that {subject} away more about the training people than about "
            f"others like them. With {self.people:,} held-out people, it cannot tell a membership AUC of up "
            f"to {missed:.2f} from chance."
        )

    def _site_caveat(self) -> str:
        caveat = "The held-out people are from other sites, so differences between sites may be the cause."
        return caveat * (self.by_site and bool(self.leaks))

    def _limit(self) -> str:
        if self.of_generator:
            return "Synthetic data is not anonymous, whatever an audit finds: guard it like the cohort."
        return "Stronger methods, or the model's file, may give away more."


def over_folds(
    folds: Sequence[Mapping[str, float]], *, of_generator: bool, repeats: int = 1, by_site: bool = False
) -> Audit | None:
    """From each fold's metrics. None if they hold no audit."""
    if not any(PEOPLE in fold for fold in folds):
        return None
    gaps = {}
    for measure in GENERATOR_MEASURES if of_generator else CLASSIFIER_MEASURES:
        names = metric_names(measure)
        if by_fold := [[fold[name] for name in names] for fold in folds if names[0] in fold]:
            train, held_out, errors = np.transpose(by_fold)
            # Repeats hold out the same people again, so they do not count as further evidence.
            error = np.sqrt(repeats * np.square(errors).sum()) / len(errors)
            gaps[measure] = Gap(float(np.mean(train)), float(np.mean(held_out)), float(error))
    people = sum(fold[PEOPLE] for fold in folds) / repeats
    return Audit(of_generator, gaps, round(people), by_site)
