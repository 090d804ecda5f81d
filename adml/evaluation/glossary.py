"""What each logged number means, in a line. docs/evaluation.md and docs/privacy.md have the definitions."""

from collections.abc import Collection

from adml.evaluation.privacy.findings import GENERATOR_MEASURES, MEMBERSHIP
from adml.evaluation.privacy.gaps import PEOPLE, PRIVACY

FLOOR = (
    "the same distance with real training subjects in place of synthetic ones: what a perfect generator "
    "would give with this many subjects"
)
MEANINGS = {
    "auc": (
        "the chance that an affected subject gets a higher risk than an unaffected one; 0.5 is a coin toss"
    ),
    "within_site_auc": "the AUC between subjects of one site",
    "accuracy": "the share of subjects classified rightly",
    "balanced_accuracy": "that share in each class, averaged",
    "sensitivity": "the share of affected subjects who are found",
    "specificity": "the share of unaffected subjects who are cleared",
    "log_loss": "how surprised the probabilities are by the truth; lower is better",
    "brier": "the mean squared error of the probabilities; lower is better",
    "screening_sensitivity": "the sensitivity at the screening threshold",
    "screening_specificity": "the specificity at the screening threshold",
    "weight/<method>": "how much that method counts in the blend",
    "mmd/<class>": (
        "the squared maximum mean discrepancy between synthetic and held-out subjects; lower is better"
    ),
    "frechet/<class>": "their squared Fréchet distance",
    "energy/<class>": "their energy distance",
    "ks/<class>": "their Kolmogorov-Smirnov statistic, averaged over columns",
    "<distance>_floor/<class>": FLOOR,
    **{PRIVACY + name: measure.meaning for name, measure in GENERATOR_MEASURES.items()},
    PRIVACY + MEMBERSHIP: (
        "the AUC of telling training from held-out people, by the nearest synthetic row or by a classifier's "
        "loss; 0.5 gives nothing away"
    ),
    f"{PRIVACY}<measure>_held_out": "the same for held-out people in place of training people",
    f"{PRIVACY}<measure>_error": "the standard error of the gap between the two, in one fold",
    PEOPLE: "how many held-out people were compared, in one fold",
    "sd/<metric>": "its standard deviation over the test folds, each of which is in folds.csv",
    "curves/<name>": "a loss at each epoch or round, averaged over fits",
}


def meanings(names: Collection[str], prefix: str = "") -> dict[str, str]:
    """The entries for these metrics. `prefix` is that of the distances' names."""
    stems = {name.removeprefix(prefix).partition("/")[0] for name in names}
    stems |= {"<distance>_floor"} if "mmd_floor" in stems else set()
    return {
        prefix * name.endswith("<class>") + name: meaning
        for name, meaning in MEANINGS.items()
        if (name.partition("/")[0] in stems if "<" in name else name in names)
    }
