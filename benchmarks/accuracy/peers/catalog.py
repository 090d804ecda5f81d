"""Each peer's script, settings, interpreter and version."""

import hashlib
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from adml.errors import UserError

SCIKIT_LEARN = ("l1_logistic", "histogram_boosting", "rbf_svm", "random_forest")
PEERS = (*SCIKIT_LEARN, "autogluon")

AUTOGLUON_REQUIREMENT = "autogluon.tabular[lightgbm,catboost]==1.6.*"
# Five bags of each model, and their weighted ensemble. For the two forests, AutoGluon takes the out-of-bag
# predictions of one fit instead. CatBoost is small and XGBoost absent, so that it is not slow for nothing.
AUTOGLUON = {
    "predictor": {"eval_metric": "log_loss"},
    "fit": {
        "hyperparameters": {
            "GBM": [{}, {"extra_trees": True, "ag_args": {"name_suffix": "XT"}}],
            "CAT": {"iterations": 300, "depth": 4, "border_count": 32},
            "RF": {},
            "XT": {},
            "LR": {},
        },
        "num_bag_folds": 5,
        "num_cpus": 1,
        "num_gpus": 0,
        "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"},
    },
}


@dataclass(frozen=True)
class Peer:
    name: str
    script: str  # in this folder
    settings: dict
    version: str
    python: str = sys.executable
    checkout: Path | None = None  # of another adml


def _versions(python: str, *packages: str) -> str:
    code = "import sys, importlib.metadata as m; print(*(f'{p}=={m.version(p)}' for p in sys.argv[1:]))"
    command = [python, "-c", code, "numpy", "pandas", "scikit-learn", *packages]
    try:
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(f"{python} is not a Python that has {', '.join(command[3:])}.") from error


def scikit_learn(name: str) -> Peer:
    return Peer(name, "run_scikit_learn.py", {"model": name}, _versions(sys.executable))


def installed_autogluon(folder: Path) -> str:
    """The interpreter of an environment in `folder`. AutoGluon needs an older pandas than adml does."""
    python, installed = str(folder / "bin/python"), folder / "installed"
    if not installed.exists() or installed.read_text() != AUTOGLUON_REQUIREMENT:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", AUTOGLUON_REQUIREMENT]
        subprocess.run(install, check=True, stdout=sys.stderr)
        installed.write_text(AUTOGLUON_REQUIREMENT)
    return python


def autogluon(python: str) -> Peer:
    version = _versions(python, "autogluon.tabular", "lightgbm", "catboost")
    return Peer("autogluon", "run_autogluon.py", AUTOGLUON, version, python)


def release(checkout: Path, seed: int) -> Peer:
    """The stack of another checkout. Its version is a hash of its source, which may be uncommitted."""
    checkout = checkout.resolve()
    if not (checkout / "adml/__init__.py").is_file():
        raise UserError(f"{checkout} is not a checkout of adml: it has no adml/__init__.py.")
    source = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(checkout.glob("adml/**/*.py"))))
    version = f"{source.hexdigest()} {_versions(sys.executable, 'torch')}"
    settings = {"parameters": {"device": "cpu", "random_state": seed}}
    return Peer("release", "run_release.py", settings, version, checkout=checkout)
