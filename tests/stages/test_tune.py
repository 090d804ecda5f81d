import os
import shutil
import signal
from contextlib import chdir
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import optuna
import pytest

from adml.data.load import load_cohort
from adml.engine import jobs
from adml.engine.experiment import Experiment
from adml.engine.plan import read_plan
from adml.engine.workers import Workers
from adml.errors import FitError, UserError
from adml.evaluation.metrics import HIGHER_IS_BETTER
from adml.models.settings import dotted
from adml.stages.tune.search import Budget, open_storage, search, tune
from adml.tracking.store import Store
from adml.tuning.objective import CalibratedLoss
from adml.tuning.space import space_for
from tests.support import REGIONS, answer, write_study

SMALL = {"splits.folds": 2, "bagging.splits": 2}
FUSION = {
    "generator.epochs": 2,
    "encoder.labels": "own",
    "encoder.epochs": 1,
    "head.epochs": 5,
    "spaces.graph_fusion.encoder.samples": 64,
}


@pytest.fixture(scope="module")
def home(tmp_path_factory, empty_store):
    """The working folder of all tests here, with a simulated table."""
    home = tmp_path_factory.mktemp("tune")
    shutil.copy(empty_store, home)
    write_study(home, n=80, signal=0.6)
    with chdir(home):
        yield home


@pytest.fixture(scope="module")
def cohort(home):
    return load_cohort("clinic.csv", label="dx", id="id")


@pytest.fixture
def storage(tmp_path):
    return open_storage(Store(), f"sqlite:///{tmp_path}/optuna.db")


def experiment_on(cohort, method, changes=(), workers=None):
    return Experiment(cohort, read_plan(None, [method], SMALL | dict(changes)), workers or Workers(1), "cpu")


def studies(experiment, storage, trials, changes=None, folds=(0,), objective=None):
    space = space_for(experiment.models[0].estimator, changes)
    return search(experiment, "model", space, objective or CalibratedLoss(), Budget(trials), storage, folds)


def children(experiment, run_id):
    query = f"tags.`mlflow.parentRunId` = '{run_id}'"
    found = experiment.runs.client.search_runs([experiment.runs.experiment_id], query)
    return sorted(found, key=lambda run: int(run.data.tags["adml.trial"]))


@pytest.fixture(scope="module")
def fusion(cohort):
    """A nested study of graph_fusion, its trials' jobs, and the steps that training then fitted again."""
    experiment, calls, run = experiment_on(cohort, "graph_fusion", FUSION), [], jobs.run

    def recorded(job, train, test, classes, known):
        done = run(job, train, test, classes, known)
        calls.append(
            SimpleNamespace(split=job.split, train=train, test=test, known=known, fitted=done.fitted)
        )
        return done

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "run", recorded)
        (result,), choices = tune(experiment, Budget(4), open_storage(Store()))
    refitted = [key for call in calls if call.split is None for key in call.fitted]
    return (
        experiment,
        result,
        choices["graph_fusion_tuned"],
        [c for c in calls if c.split is not None],
        refitted,
    )


def test_each_fold_is_scored_with_its_own_choice_and_nothing_is_refitted(fusion):
    _, result, choices, _, refitted = fusion
    assert [len(choice.trials) for choice in choices] == [4, 4, 4]
    for choice, settings in zip(choices, result.settings, strict=True):
        assert choice.chosen.settings.items() <= dotted(settings).items()
    assert not refitted


def test_trials_reuse_upstream_steps_and_only_the_choice_is_stored(fusion):
    experiment, _, _, fits, _ = fusion
    first = [fit for fit in fits if fit.split == 0 and len(fit.train.y) == 80]
    assert [len(fit.fitted) for fit in first] == [4, 1, 2, 3]  # defaults, head, encoders, generator
    assert [len(fit.known) for fit in first] == [0, 1, 1, 1]
    heads = [list(fit.fitted)[-1] for fit in first]
    assert sum(any(experiment.store.database.parent.rglob(f"head-{key}.*")) for key in heads) == 1


def test_workers_get_no_test_rows(fusion):
    experiment, _, _, fits, _ = fusion
    allowed = {frozenset(fold.train) for fold in experiment.folds} | {frozenset(range(80))}
    assert {frozenset(fit.train.X.index) for fit in fits} == allowed
    assert not any(len(fit.test.y) for fit in fits)


def test_trials_are_child_runs_and_no_search_value_reads_as_performance(fusion):
    experiment, _, choices, _, _ = fusion
    trials = children(experiment, choices[0].run_id)
    assert [run.data.metrics.get("search_loss") for run in trials] == [t.loss for t in choices[0].trials]
    study = experiment.runs.get(choices[0].run_id)
    names = [*study.metrics, *(name for run in trials for name in run.data.metrics)]
    assert not any(name.startswith("importance/") for name in names)  # four trials can show none
    assert not [name for name in names for metric in HIGHER_IS_BETTER if metric in name]


def test_the_logged_pipeline_rebuilds_the_chosen_model(fusion, tmp_path):
    experiment, result, choices, _, _ = fusion
    file = tmp_path / "pipeline.yaml"
    file.write_bytes(experiment.runs.read(experiment.runs.get(choices[-1].run_id), "pipeline.yaml"))
    (model,), (note,) = read_plan(file).build(experiment.cohort, "cpu")
    assert model.ablation and "optimistic" in note
    assert model.estimator.to_dict() | {"layout": None} == result.settings[-1]


def test_a_finished_study_is_reused(fusion):
    experiment, result, choices, _, _ = fusion
    (again,), found = tune(experiment, Budget(4), open_storage(Store()))
    assert (again.reused, again.run_id, found["graph_fusion_tuned"]) == (True, result.run_id, choices)


def test_the_generator_can_be_tuned_alone(cohort, storage):
    experiment = experiment_on(cohort, "graph_fusion", FUSION)
    (result,), choices = tune(experiment, Budget(2), storage, generator=True)
    assert result.kind == "generator" and "mmd/AD" in result.metrics
    assert {key.partition(".")[0] for key in choices["graph_fusion_tuned"][0].trials[1].settings} == {
        "generator"
    }


def test_a_folds_trials_and_choice_ignore_its_test_subjects(cohort, storage, tmp_path):
    honest = experiment_on(cohort, "svm")
    X, y, test = cohort.X.copy(), cohort.y.copy(), honest.folds[0].test
    rng = np.random.default_rng(1)
    X.loc[test, REGIONS], y[test] = rng.normal(5, 3, (len(test), len(REGIONS))), rng.permutation(y[test])
    tampered = experiment_on(replace(cohort, name="tampered", X=X, y=y), "svm")
    tampered.folds = honest.folds
    before = studies(honest, storage, 7, folds=(0, 1))
    after = studies(tampered, open_storage(Store(), f"sqlite:///{tmp_path}/other.db"), 7, folds=(0, 1))
    assert (after[0].trials, after[0].chosen) == (before[0].trials, before[0].chosen)
    assert after[1].trials != before[1].trials  # that fold trains on them


def test_other_rows_settings_or_space_start_afresh(cohort, storage):
    experiment = experiment_on(cohort, "svm")
    names = [
        studies(*arguments)[0].study
        for arguments in [
            (experiment, storage, 1),
            (experiment, storage, 2),
            (experiment, storage, 1, {"learner.gamma": [1, 2]}),
            (experiment_on(cohort, "svm", {"learner.C": [1]}), storage, 1),
            (experiment_on(replace(cohort, X=cohort.X.assign(r0=-cohort.X.r0)), "svm"), storage, 1),
        ]
    ]
    assert names[0] == names[1] and len(set(names)) == 4


@pytest.mark.parametrize(
    ("key", "value", "cause"), [("network.lr", 1e30, "diverged"), ("network.width", 10**15, "memory")]
)
def test_a_failed_trial_is_recorded_and_the_study_goes_on(cohort, storage, key, value, cause):
    experiment = experiment_on(cohort, "early_fusion", {"network.epochs": 3, key: value})
    with pytest.raises(FitError, match=f"all 1 trials failed.*{cause}"):
        studies(experiment, storage, 1)
    (choice,) = studies(experiment, storage, 2)
    assert cause in choice.trials[0].failure and choice.chosen.number == 1
    failed, complete = children(experiment, choice.run_id)
    assert (failed.info.status, failed.data.metrics, complete.info.status) == ("FAILED", {}, "FINISHED")


class Fatal(CalibratedLoss):
    """Ends its process as the kernel does when memory runs out."""

    def measure(self, index, fit):
        if fit.model.learner.gamma == 7:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().measure(index, fit)


@pytest.mark.integration
def test_a_trial_that_kills_its_worker_fails_alone(cohort, storage):
    with Workers(2) as workers:
        experiment = experiment_on(cohort, "svm", workers=workers)
        (choice,) = studies(experiment, storage, 3, {"learner.gamma": [7, 1]}, objective=Fatal())
    failed = {trial.settings["learner.gamma"]: trial.state == "failed" for trial in choice.trials}
    assert failed == {0.5: False, 7: True, 1: False}


def test_when_time_is_up_every_study_still_has_its_first_trial(cohort, storage):
    _, choices = tune(experiment_on(cohort, "logistic"), Budget(minutes=1e-9), storage)
    assert [len(choice.trials) for choice in choices["logistic_tuned"]] == [1, 1, 1]


@pytest.mark.parametrize(
    ("method", "changes", "message"),
    [
        ("majority", {}, "nothing to tune"),
        ("svm", {"spaces.svn.learner.gamma": [1, 2]}, "Did you mean 'svm'"),
        ("svm", {"spaces.svm.learner.gama": [1, 2]}, "space of svm.*Did you mean 'learner.gamma'"),
    ],
)
def test_a_mistake_is_named_before_any_trial(cohort, storage, method, changes, message):
    with pytest.raises(UserError, match=message):
        tune(experiment_on(cohort, method, changes), Budget(1), storage)
    assert not storage.backend.get_all_studies()


def test_the_command_tunes_a_pipelines_models_in_its_spaces(home):
    plan = {"models": ["svm", "majority"], "spaces": {"svm": {"learner.gamma": [0.01, 3]}}}
    found = answer("tune", *write_study(home, "other", plan, seed=1), "--folds=2", "--trials=3")
    assert list(found["models"]) == ["svm_tuned"] and (home / "optuna.db").exists()
    for study in (stored := found["studies"]["svm_tuned"]):
        trials = optuna.load_study(study_name=study["study"], storage="sqlite:///optuna.db").trials
        assert sorted(trial.params["learner.gamma"] for trial in trials[1:]) == ["0.01", "3.0"]
    assert len(stored) == 3
