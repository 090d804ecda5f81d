"""A study in MLflow: a run for the study, and a child run for each trial."""

from collections import Counter
from typing import Any

import pandas as pd
import yaml

from adml.engine.experiment import Experiment
from adml.methods import catalog
from adml.models.base import Classifier
from adml.models.keys import digest
from adml.report.colours import COLOURS
from adml.tracking import markdown
from adml.tracking.runs import COLOUR, DESCRIPTION
from adml.tracking.store import every
from adml.tuning.study import Study, Trial

STUDY, TRIAL = "adml.study", "adml.trial"
LOSS = "search_loss"  # never a metric's name: a loss that was searched on flatters the model
ABOUT_LOSS = (
    f"`{LOSS}` is the calibrated log loss on inner validation subjects; lower is better. It was searched on, "
    "so it flatters: quote the tuned model's own run."
)
MAX_LISTED = 30  # trials in a study's description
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
        self.about = f"A search over the settings of **{markdown.text(label)}** ({self.where}). {ABOUT_LOSS}"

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
            f"One trial of a study, with the settings that are its parameters. {ABOUT_LOSS} "
            f"`{LOSS}_by_split` is that loss after each inner split.",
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
            series={
                f"{LOSS}_by_trial": [trial.loss for trial in study.trials],
                f"{LOSS}_of_choice": [choice.loss if choice else None for choice in study.choices()],
            },
            first_step=0,
            tags={STUDY: self.tag, "simulated": self.experiment.cohort.simulated}
            | {DESCRIPTION: self._history(chosen), COLOUR: COLOURS[self.fold % len(COLOURS)]},
            files={
                "history.csv": pd.DataFrame(history).to_csv(index=False).encode(),
                "pipeline.yaml": self._pipeline(study.space.model(chosen.settings)).encode(),
            },
        )

    def _history(self, chosen: Trial) -> str:
        """The choice, and a table of the trials, in Markdown."""
        trials = self.study.trials

        def changes(trial: Trial) -> str:
            changed = {k: v for k, v in trial.settings.items() if v != trials[0].settings.get(k)}
            words = (f"{k}={f'{v:.3g}' if isinstance(v, float) else v}" for k, v in changed.items())
            return markdown.text(", ".join(words)) or "none"

        rows = [
            [
                f"{t.number}{' ★' * (t.number == chosen.number)}",
                t.state,
                f"{t.loss:.4f}" if t.loss else "",
                changes(t),
            ]
            for t in trials[:MAX_LISTED]
        ]
        verdict = (
            f"**Chose trial {chosen.number}:** {changes(chosen)}."
            if chosen.number
            else "**Kept the settings of trial 0:** no other trial beat it by more than noise."
        )
        files = "history.csv has every trial, and pipeline.yaml the chosen settings."
        table = markdown.table(["trial", "state", "loss", "changes from trial 0"], rows)
        return "\n\n".join([f"{verdict} {self.about} {files}", table])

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
