"""Made-up tables in the layouts that users bring."""

import numpy as np
import pandas as pd
import pytest
import yaml

from adml.data.load import load_cohort
from adml.data.questions import OpenQuestions
from tests.data import exports


@pytest.fixture
def uds():
    return exports.nacc_uds()


@pytest.fixture
def merge():
    return exports.adnimerge()


@pytest.fixture
def study():
    """60 subjects in a plain table."""
    rng = np.random.default_rng(0)
    case = np.arange(60) % 2
    return pd.DataFrame(
        {
            "subject": [f"{i:03}" for i in range(1, 61)],
            "dx": np.where(case, "AD", "CN"),
            "age": rng.integers(60, 90, 60),
            "sex": rng.choice(["F", "M"], 60),
            "tau": (rng.normal(1200, 150, 60) + 80 * case).round(1),
            "ratio": np.where(np.arange(60) % 7 == 3, np.nan, rng.normal(0, 1, 60).round(3)),
            "town": rng.choice(["Malmö", "São Paulo", "Köln"], 60),
        }
    )


@pytest.fixture
def save(tmp_path):
    def save(frame, name="study.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save


@pytest.fixture
def load(save):
    """A cohort from one table and command-line options."""
    return lambda frame, **options: load_cohort(str(save(frame)), **{"label": "dx", **options})


@pytest.fixture
def described(tmp_path):
    """A cohort from the settings of a cohort file."""

    def described(*tables, **settings):
        path = tmp_path / "cohort.yaml"
        path.write_text(
            yaml.safe_dump({"tables": [getattr(t, "name", t) for t in tables], **settings}, sort_keys=False)
        )
        return load_cohort(str(path))

    return described


@pytest.fixture
def pasted(tmp_path):
    """The stop that a table gives, and the cohort after its lines are pasted into a cohort file."""

    def pasted(attempt):
        with pytest.raises(OpenQuestions) as stop:
            attempt()
        with (tmp_path / "cohort.yaml").open("a") as file:
            file.write(str(stop.value).partition("\n")[2])
        return str(stop.value), load_cohort(tmp_path / "cohort.yaml")

    return pasted


@pytest.fixture
def by_id():
    """A column of a cohort, in the order of the ids."""
    return lambda cohort, column: cohort.X[column].set_axis(cohort.ids).sort_index().reset_index(drop=True)


@pytest.fixture
def assert_read_again():
    """The stored recipe must turn raw files into the very rows that training saw."""

    def check(cohort, files):
        recipe = type(cohort.recipe).from_json(cohort.recipe.to_json())
        keys, frame = recipe.read(files)
        again = frame.set_axis(keys["id"].to_numpy())[cohort.X.columns]
        again = again.dropna(subset=cohort.layout.modalities[0].columns, how="all")  # a visit without a scan
        pd.testing.assert_frame_equal(
            again[~again.index.duplicated()].loc[cohort.ids], cohort.X.set_axis(cohort.ids)
        )

    return check
