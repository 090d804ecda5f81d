"""A served model as an MLflow pyfunc: its data, the code that reads it, and what that code needs."""

import shutil
from collections.abc import Iterable
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.exceptions import BAD_REQUEST, INTERNAL_ERROR, MlflowException

import adml
from adml.errors import FitError, UserError
from adml.serving import served

FOLDER = "model"
DATA = "data/model.safetensors"
REQUIREMENTS = [
    "beautifulsoup4", "cloudpickle", "joblib", "mlflow", "numpy", "pandas", "psutil", "pyarrow", "pydantic",
    "pyyaml", "safetensors", "scikit-learn", "scipy", "threadpoolctl", "torch", "torch-geometric",
]  # fmt: skip
UV_FILES = ("uv.lock", "pyproject.toml", ".python-version")


def save(data: bytes, path: Path, outside: Iterable[str] = ()) -> None:
    """`outside` are the other packages that define its method, which have to be installed to load it.

    No signature is stored: MLflow would drop a misspelt column silently, where adml refuses it.
    """
    from mlflow import pyfunc

    with TemporaryDirectory() as scratch:
        file = Path(scratch, Path(DATA).name)
        file.write_bytes(data)
        # The embedded cohort's rows stay out, like the layers that prediction does not use.
        unused = shutil.ignore_patterns(
            "__pycache__", "csf*", "api", "cli", "stages", "engine", "tuning", "report"
        )
        code = shutil.copytree(Path(adml.__file__).parent, Path(scratch, "adml"), ignore=unused)
        # A local build's suffix, such as +cpu, names nothing that others can install.
        names = [
            *REQUIREMENTS,
            *(name for each in outside for name in packages_distributions().get(each, ())),
        ]
        pins = [f"{name}=={version(name).partition('+')[0]}" for name in dict.fromkeys(names)]
        pyfunc.save_model(
            str(path),
            loader_module=__name__,
            data_path=str(file),
            code_paths=[str(code)],
            pip_requirements=pins,
        )
    # MLflow adds these from the working folder if that is a uv project. They are the user's, and name paths.
    for name in UV_FILES:
        (path / name).unlink(missing_ok=True)


def packages_of(code: Iterable[Any]) -> list[str]:
    """The packages other than adml that define these classes and functions."""
    return sorted({each.__module__.partition(".")[0] for each in code} - {"adml"})


class Pyfunc:
    def __init__(self, model: served.Served) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Any = None) -> Any:
        try:
            return self.model.respond(model_input, maybe_csv=True)
        except Exception as error:  # MLflow would blame the request for any error but its own
            if isinstance(error, UserError) and not isinstance(error, FitError):
                raise MlflowException(str(error), BAD_REQUEST) from None
            raise MlflowException(f"adml failed on this request: {error!r}", INTERNAL_ERROR) from error


def _load_pyfunc(path: str) -> Pyfunc:
    """MLflow calls this, by this name."""
    return Pyfunc(served.loads(Path(path).read_bytes()))
