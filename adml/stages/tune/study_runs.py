"""A study in MLflow: a run for the study, and a child run for each trial."""

from collections import Counter
from typing import Any

import pandas as pd
import yaml

from adml.engine.experiment import Experiment
from adml.methods import catalog
from adml.models.base import Classifier
from adml.models.keys import digest
from adml.tracking.store import every
from adml.tuning.study import Study, Trial

STUDY, TRIAL = "adml.study", "adml.trial"
LOSS = "search_loss"  # never a metric's name: a loss that was searched on flatters the model
WARNING = """\
# A study chose these settings on this cohort's subjects. Scoring them on the same subjects is
# optimistic: quote the tuned model's nested scores, and use this file on other subjects.
"""


class StudyRuns:
    def __init__(self, experiment: Experiment, study: Study, label: str, fold: int) -> None:
        self.experiment, self.runs, self.study = experiment, experiment.runs, study
        self.label, self.where, self.tag = label, experiment.fold_name(fold), digest(study.name)
        self.fold = fold
        self.title = f"study · {label} · {self.where}"

    @property
    def key(self) -> str:
        return digest(self.study.name, len(self.study.trials))

    def gather(self, run_id: str) -> None:
        """Put the trials that ended earlier under this run, logging any that a kill kept out of MLflow."""
        runs = every(
            self.runs.client.search_runs, [self.runs.experiment_id], f"tags.`{STUDY}` = '{self.tag}'"
        )
        ended = [run for run in runs if TRIAL in run.data.tags and run.info.status in ("FINISHED", "FAILED")]
        logged = {int(run.data.tags[TRIAL]): run.info.run_id for run in ended}
        for trial in self.study.trials:
            if trial.number in logged:
                self.runs.adopt(logged[trial.number], run_id)
            else:
                self.log_trial(run_id, trial)

    def log_trial(self, parent: str, trial: Trial) -> None:
        record = self.runs.log(
            f"trial {trial.number} · {self.label} · {self.where}",
            parent=parent,
            started=trial.started,
            params=trial.settings,
            metrics={} if trial.loss is None else {LOSS: trial.loss},
            series={f"{LOSS}_by_split": [score.loss for score in trial.scores]},
            tags={STUDY: self.tag, TRIAL: trial.number, "state": trial.state}
            | ({"failure": trial.failure} if trial.failure else {}),
        )
        if trial.failure:
            self.runs.client.set_terminated(record.run_id, "FAILED")

    def log_study(self, run_id: str, chosen: Trial) -> None:
        study, counts = self.study, Counter(trial.state for trial in self.study.trials)
        history = [{"trial": t.number, "state": t.state, LOSS: t.loss, **t.settings} for t in study.trials]
        about = {"stage": "tune", "model": self.label, "study": study.name, "chosen_trial": chosen.number}
        self.runs.write(
            run_id,
            key=self.key,
            params=about | chosen.settings,
            metrics={f"trials/{state}": count for state, count in counts.items()}
            | {f"importance/{key}": share for key, share in study.importances().items()},
            series={f"{LOSS}_by_trial": [trial.loss for trial in study.trials]},
            tags={STUDY: self.tag, "simulated": self.experiment.cohort.simulated},
            files={
                "history.csv": pd.DataFrame(history).to_csv(index=False).encode(),
                "pipeline.yaml": self._pipeline(study.space.model(chosen.settings)).encode(),
            },
        )

    def _pipeline(self, model: Classifier) -> str:
        pipeline, classes = self.experiment.plan, self.experiment.cohort.classes
        settings = {
            key: value for key, value in model.to_dict().items() if key not in ("layout", "device", "n_jobs")
        }
        content: dict[str, Any] = {"task": "-".join(classes[::-1])} if pipeline.task else {}
        content |= {"seed": pipeline.seed, "splits": pipeline.splits.model_dump()}
        content["tuned_on"] = self.experiment.cohort.digest
        content["models"] = {f"{self.label}_chosen": {"method": catalog.method_of(model), **settings}}
        return WARNING + yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
