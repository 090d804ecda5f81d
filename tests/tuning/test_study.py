from dataclasses import replace

import numpy as np
import optuna
import pytest

from adml.methods.catalog import create
from adml.models.keys import digest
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


def simulated(storage, space, seed, n, loss):
    """A study in memory, whose trials' losses are a function of their settings."""
    study = Study(storage, "simulated", space, seed)
    for _ in range(n):
        trial = study.ask()
        study.trials.append(replace(trial, state="complete", scores=[Score([loss(trial.settings)] * 2)]))
    return study


def luck(settings):
    return int(digest(settings), 16) % 1000 / 1000


def test_a_later_trial_needs_a_clearer_gain(storage):
    study, modest = Study(storage, "later", SPACE, 0), 0.454 + NOISE  # by 2 standard errors
    study.trials = [ended(0, np.full(20, 0.5)), ended(20, modest)]
    assert study.chosen.number == 0
    study.trials[1] = ended(1, modest)
    assert study.chosen.number == 1


def test_trials_go_to_the_group_that_moves_the_loss(storage):
    space = space_for(create("graph_fusion"))
    study = simulated(storage, space, 0, 24, lambda settings: settings["encoder.lr"])
    generator, encoder, head = (
        len({trial.settings[f"{group}.lr"] for trial in study.trials[1:]} - {space.start()[f"{group}.lr"]})
        for group in space.groups()
    )
    assert (generator, head) == (2, 2) and encoder >= 15


def test_no_drawn_head_stops_early_on_the_subjects_who_judge_it(storage):
    space = space_for(create("graph_fusion")).only("head")
    first, *drawn = (space.model(t.settings).head for t in simulated(storage, space, 0, 4, luck).trials)
    assert first.patience and [head.patience for head in drawn] == [None] * 3


def test_a_group_whose_choices_are_used_up_gets_no_more_trials(storage):
    space = space_for(create("svm"), {"preprocessing.clip": [1, 2, 3]})  # the model's own is 4
    study = simulated(storage, space, 0, 10, lambda settings: 1 / settings["preprocessing.clip"])
    assert {trial.settings["preprocessing.clip"] for trial in study.trials} == {1, 2, 3, 4}
    assert len({trial.settings["learner.gamma"] for trial in study.trials}) == 7


def test_only_a_setting_that_matters_is_called_important(storage):
    space = space_for(create("boosting"))

    def loss(settings):
        return np.log(settings["learner.lr"]) + 0.3 * luck(settings)

    short, long = (
        [list(simulated(storage, space, seed, n, loss).importances()) for seed in range(8)] for n in (12, 30)
    )
    assert all(named[:1] in ([], ["learner.lr"]) for named in short)
    assert all(named[:1] == ["learner.lr"] for named in long)


def test_where_the_loss_is_luck_importances_are_seldom_given(storage):
    studies = [simulated(storage, space_for(create("mffgcn")), seed, 20, luck) for seed in range(12)]
    assert sum(bool(study.importances()) for study in studies) <= 2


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
