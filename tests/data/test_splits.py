from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from adml.data.load import load_cohort
from adml.data.splits import inner_splits, merge_identical, outer_splits
from adml.errors import UserError


@pytest.fixture(scope="module")
def visits():
    """People with several rows each, whose class and site may differ between rows."""
    cohort = load_cohort("simulated-adni")
    return replace(cohort, groups=np.random.default_rng(0).integers(0, 500, len(cohort.y)))


@pytest.mark.parametrize("kind", ["kfold", "holdout", "site"])
def test_no_person_is_on_both_sides(visits, kind):
    folds = outer_splits(visits, kind=kind, repeats=2)
    assert len(folds) == {"kfold": 10, "holdout": 2, "site": 16}[kind]
    for fold in folds:
        assert not set(visits.groups[fold.train]) & set(visits.groups[fold.test])
    if kind != "holdout":
        tested = np.concatenate([fold.test for fold in folds if fold.repeat == 0])
        np.testing.assert_array_equal(np.sort(tested), np.arange(len(visits.y)))


@pytest.mark.parametrize(("kind", "share"), [("kfold", 0.2), ("holdout", 0.3)])
def test_each_class_gives_its_share_to_the_test_rows(visits, kind, share):
    for fold in outer_splits(visits, kind=kind, test_share=0.3):
        for name in visits.classes:
            assert (visits.y[fold.test] == name).sum() / (visits.y == name).sum() == pytest.approx(
                share, abs=0.02
            )


def test_folds_follow_the_seed_and_differ_between_repeats(visits):
    first, again, other = (outer_splits(visits, repeats=2, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first[0].test, again[0].test)
    assert not np.array_equal(first[0].test, other[0].test)
    assert not np.array_equal(first[0].test, first[5].test)


def test_the_test_site_is_absent_from_training(visits):
    site = visits.X["site"].to_numpy()
    for fold in outer_splits(visits, kind="site"):
        assert len(set(site[fold.test])) == 1
        assert site[fold.test[0]] not in site[fold.train]


def test_a_class_too_small_for_the_folds_is_named(study, load):
    study.loc[:2, "dx"] = "MCI"
    with pytest.raises(UserError, match=r"'MCI' has 3 people.*'folds'"):
        outer_splits(load(study))


@pytest.mark.parametrize(("n_splits", "made"), [(1, 1), (2, 2), (5, 3)])
def test_inner_splits_keep_a_rare_class_on_both_sides(n_splits, made):
    y, groups = np.repeat(["a", "b"], [40, 6]), np.arange(46) // 2
    splits = inner_splits(y, groups, n_splits=n_splits, validation_share=0.1, seed=0)
    assert len(splits) == made
    for train, validation in splits:
        assert set(y[train]) == set(y[validation]) == {"a", "b"}
        assert not set(groups[train]) & set(groups[validation])


def test_identical_rows_chain_people_together():
    X = pd.DataFrame({"a": [1, 2, 2, np.nan, np.nan, 5], "b": ["x", "y", " Y", None, "NA", "x"]})
    assert merge_identical(X, None).tolist() == [0, 1, 1, 2, 2, 3]
    assert merge_identical(X, np.array(list("ppqqrs"))).tolist() == [0, 0, 0, 0, 0, 1]


def test_rows_that_are_equal_by_chance_are_different_people():
    rng = np.random.default_rng(0)
    coarse = pd.DataFrame({"sex": rng.choice(["F", "M"], 200), "apoe4": rng.integers(3, size=200)})
    assert len(set(merge_identical(coarse))) == 200
    copied = pd.DataFrame(rng.normal(size=(10, 8)).repeat(20, axis=0))
    assert len(set(merge_identical(copied))) == 10
