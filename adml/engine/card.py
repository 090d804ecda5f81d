"""A version's model card, and the tags that repeat it for programs."""

import re
from collections.abc import Mapping

from adml.engine.experiment import Experiment
from adml.engine.products import CLASSIFIER
from adml.engine.results import Result
from adml.evaluation.metrics import HIGHER_IS_BETTER
from adml.evaluation.selection import Judgement, auc_interval
from adml.tracking.registry import Version
from adml.tracking.runs import metric_name

LIMIT = 4500  # characters; the registry holds 5,000, and promotion adds a line
SELECTION = "- Corrected for having been chosen:"
SCREENING = "screening_sensitivity", "screening_specificity"  # at the threshold of each fold
DECISIONS = {
    "balanced": "the classes are weighed equally",
    "likeliest": "the likeliest class",
    "threshold": "by the screening threshold",
}


def describe(
    experiment: Experiment, result: Result, lineage: Mapping[str, Version]
) -> tuple[dict[str, object], str]:
    cohort, facts, splits = experiment.cohort, result.facts, experiment.plan.splits
    tags: dict[str, object] = {"model": result.label, "method": result.method, "simulated": cohort.simulated}
    tags |= {"holds_rows": facts["holds_rows"], **experiment.scope}
    tags |= {metric_name(name): value for name, value in result.metrics.items()}
    classes = ", ".join(f"{count} {_text(name)}" for name, count in cohort.summary()["classes"].items())
    lines = [
        f"**{_text(result.label)}** ({result.kind}). For research use only: not a medical device.\n",
        f"- Cohort: {_text(cohort.name)}{' (simulated)' * cohort.simulated}: {classes}",
        f"- Fitted on all subjects (digest {cohort.digest})",
        f"- Scored on {len(experiment.folds)} test folds ({splits.kind})",
        f"- Holds subject rows: {'yes; guard it like the cohort' if facts['holds_rows'] else 'no'}",
    ]
    for kind, version in lineage.items():
        tags[f"{kind}_version"] = version.number
        lines.append(f"- Its {kind}: {version.uri}, from run {version.run_id}")
    if result.kind == CLASSIFIER:
        p, seed = result.out_of_fold(experiment).probabilities, experiment.plan.seed
        interval = auc_interval(experiment.y, cohort.groups, p, seed=seed)
        tags |= {"threshold": facts["threshold"], "auc_low": interval.low, "auc_high": interval.high}
        lines += [f"- Decision, at which the next rates hold: {DECISIONS[result.settings[-1]['decide']]}"]
        names = [name for name in (*HIGHER_IS_BETTER, "within_site_auc") if name in result.metrics]
        lines += [f"- {name}: {_with_spread(result, name)}" for name in names]
        lines += [
            f"- Pooled out-of-fold AUC: {interval}",
            f"- {_text(cohort.strongest_text())}",
            f"{SELECTION} it has not been chosen",
            f"- Threshold for {facts['specificity']:.0%} specificity: a risk of {facts['threshold']:.3f}",
            *(f"  - {name}: {result.metrics[name]:.3f}" for name in SCREENING if name in result.metrics),
        ]
    else:
        lines += [
            f"- {_text(name)}: {value:.3g}"
            for name, value in result.metrics.items()
            if name.startswith("mmd")
        ]
        lines += [f"- {result.product.caution}"] * bool(result.product.caution)
    lines.append(f"- Expected columns ({len(facts['columns'])}): {', '.join(map(_text, facts['columns']))}")
    text = "\n".join(lines)
    more = " … (`adml doctor MODEL` lists them all)"
    return tags, text if len(text) <= LIMIT else text[:LIMIT].rpartition(", ")[0] + more


def chosen(version: Version, judgement: Judgement) -> tuple[dict[str, object], str]:
    """The tags and the card of a version that has been chosen among candidates."""
    names = "corrected_auc", "corrected_auc_low", "corrected_auc_high"
    line = f"{SELECTION} AUC {judgement.corrected}, among {judgement.n} by {judgement.metric}"
    return dict(zip(names, judgement.corrected)), re.sub(f"^{SELECTION}.*$", line, version.card, flags=re.M)


def _with_spread(result: Result, name: str) -> str:
    spread = f" (SD over folds {result.spread[name]:.3f})" if name in result.spread else ""
    return f"{result.metrics[name]:.3f}{spread}"


def _text(words: str) -> str:
    """Users' words, inert in Markdown."""
    return re.sub(r"([\\`*_\[\]<>&!|~])", r"\\\1", " ".join(words.split()))
