from dataclasses import replace

import numpy as np
import optuna
import pytest

from adml.methods.catalog import create
from adml.tuning.objective import Score
from adml.tuning.space import space_for
from adml.tuning.storage import StudyStorage
from adml.tuning.study import Study, Trial

SPACE = space_for(create("svm"))
NOISE = np.tile([0.1, -0.1], 10)


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return StudyStorage(f"sqlite:///{tmp_path_factory.mktemp('studies')}/optuna.db")


def advance(study, n):
    """Trials whose loss is least at a gamma of 0.1."""
    for _ in range(n):
        trial = study.ask()
        trial.state, trial.scores = (
            "complete",
            [Score([np.log(trial.settings["learner.gamma"] / 0.1) ** 2] * 2)],
        )
        study.tell(trial)
    return study


def ended(number, *blocks):
    return Trial(number, {"learner.gamma": 1 + number}, "complete", [Score(list(b)) for b in blocks])


def test_a_study_starts_from_the_model_and_finds_the_optimum(storage):
    study = advance(Study(storage, "optimum", SPACE, 0), 20)
    assert study.trials[0].settings == {"learner.gamma": create("svm").learner.gamma}
    assert study.chosen.settings["learner.gamma"] == pytest.approx(0.1, rel=0.3)


def test_a_resumed_study_is_the_uninterrupted_one(storage):
    whole = advance(Study(storage, "whole", SPACE, 0), 8)
    for n in (3, 3, 2):
        resumed = advance(Study(storage, "resumed", SPACE, 0), n)
    assert resumed.trials == whole.trials
    assert len({trial.settings["learner.gamma"] for trial in resumed.trials}) == 8
    assert Study(storage, "whole", SPACE, 0, limit=5).trials == whole.trials[:5]


def test_two_drivers_store_each_trial_once(storage):
    first, second = (Study(storage, "shared", SPACE, 0) for _ in range(2))
    advance(first, 2)
    advance(second, 3)
    advance(first, 2)
    assert [trial.number for trial in Study(storage, "shared", SPACE, 0).trials] == [0, 1, 2, 3]


def test_choices_are_used_up_before_one_is_tried_again(storage):
    space = space_for(create("svm", {"learner": {"gamma": 9}}), {"learner.gamma": [0.1, 0.2, 0.3, 0.4]})
    tried = [trial.settings["learner.gamma"] for trial in advance(Study(storage, "few", space, 0), 6).trials]
    assert sorted(tried[:5]) == [0.1, 0.2, 0.3, 0.4, 9]


def test_only_a_clear_gain_displaces_the_first_trial(storage):
    study = Study(storage, "noise", SPACE, 0)
    study.trials = [ended(0, np.full(20, 0.5)), ended(1, 0.49 + NOISE)]
    assert study.chosen.number == 0
    study.trials.append(ended(2, 0.4 + NOISE))
    assert study.chosen.number == 2


def test_only_a_clear_loss_on_two_splits_prunes(storage):
    study = Study(storage, "pruning", SPACE, 0)
    study.trials = [ended(0, *[np.full(20, 0.5)] * 3)]
    assert not study.should_prune(ended(1, 0.9 + NOISE))
    assert not study.should_prune(ended(1, 0.9 + NOISE, 0.51 + NOISE))
    assert study.should_prune(ended(1, 0.1 + NOISE, 0.6 + NOISE))


def test_importance_goes_to_the_setting_that_matters(storage):
    space = space_for(create("svm"), {"learner.C": [[1], [2], [3]]})
    importances = advance(Study(storage, "importance", space, 0), 25).importances()
    assert max(importances, key=importances.get) == "learner.gamma"


def test_a_trial_added_by_hand_is_passed_over(storage):
    whole = advance(Study(storage, "untouched", SPACE, 0), 4)
    advance(Study(storage, "touched", SPACE, 0), 2)
    stored = optuna.load_study(study_name="touched", storage=storage.backend)
    stored.add_trial(optuna.trial.create_trial(value=0.0))
    stored.enqueue_trial({"learner.gamma": 0.5})
    assert advance(Study(storage, "touched", SPACE, 0), 2).trials == whole.trials
    assert Study(storage, "touched", SPACE, 0).trials == whole.trials


def test_a_study_outlasts_a_change_of_code_that_reproduces_its_first_trial(storage):
    before = advance(Study(storage, "kept · old code", SPACE, 0), 4)
    assert advance(Study(storage, "kept · new code", SPACE, 0), 1).trials == before.trials
    other_space = space_for(create("svm"), {"learner.gamma": [0.1, 0.5]})
    assert len(advance(Study(storage, "kept · other space", other_space, 0), 1).trials) == 1
    changed = Study(storage, "kept · other results", SPACE, 0)
    assert len(changed.tell(replace(before.trials[0], scores=[Score([0.1, 0.2])]))) == 1
