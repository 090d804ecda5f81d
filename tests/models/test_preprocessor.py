import numpy as np
import pandas as pd
import pytest

from adml.data.layout import Layout, Modality
from adml.errors import UserError
from adml.models.preprocessing.preprocessor import Preprocessing, Preprocessor
from tests.support import LAYOUT, REGIONS, subjects


def matrix(X, layout=LAYOUT, new=None, **settings):
    table = Preprocessor.fit(X, layout, Preprocessing(**settings))
    return table.transform(table.encode(X if new is None else new))


def test_one_wild_value_does_not_distort_the_other_rows():
    X = subjects(400)[0]
    wild = X.assign(r0=np.r_[1e15, X.r0[1:]])
    assert np.abs(matrix(wild)[1:] - matrix(X)[1:]).max() < 0.5
    table = Preprocessor.fit(wild, LAYOUT, Preprocessing())
    raw, flagged = table.settled(wild, table.as_written(wild))
    assert np.argwhere(flagged).tolist() == [[0, 0]] and np.isnan(raw[0, 0])


def test_numbers_as_text_and_other_letter_case_mean_the_same():
    X = subjects()[0]
    typed = X.astype(object).assign(age=X.age.astype(str), sex=" " + X.sex.str.lower())
    np.testing.assert_array_equal(matrix(X, new=typed), matrix(X))


@pytest.mark.parametrize("value", ["see notes", np.inf])
def test_a_stray_word_or_infinity_among_numbers_is_named(value):
    X = subjects()[0]
    with pytest.raises(UserError, match=r"'r1'.*row 1 "):
        matrix(X.assign(r1=[value, *X.r1[1:]]))


def test_blank_and_constant_columns_are_zero_and_a_rare_flag_is_not():
    X = pd.DataFrame({"blank": np.nan, "constant": 0.1, "flag": np.arange(200) < 5})
    X["rarer"], X["few"] = np.arange(200) < 4, np.where(np.arange(200) < 4, np.arange(200), np.nan)
    assert np.ptp(matrix(X, Layout.flat(X)), axis=0).round().tolist() == [0, 0, 0, 4, 0]


def test_knn_imputation_uses_similar_subjects():
    a = np.linspace(-2, 2, 100)
    X = pd.DataFrame({"a": a, "b": a})
    filled = matrix(X, Layout.flat(X), pd.DataFrame({"a": [1.5], "b": [None]}), imputation="knn")[0]
    assert filled[1] == pytest.approx(filled[0], abs=0.05)


def test_per_subject_normalisation_removes_a_subjects_overall_level():
    X = subjects()[0].dropna()
    layout = Layout([Modality("mri", {r: [r] for r in REGIONS}, atlas="dkt62")])
    np.testing.assert_allclose(
        matrix(X, layout, 2 * X[REGIONS] + 3, per_subject=True),
        matrix(X, layout, per_subject=True),
        atol=1e-5,
    )


def test_combat_removes_site_effects_and_leaves_unseen_sites_alone():
    rng = np.random.default_rng(0)
    site = np.repeat(["A", "B"], 300)
    values = rng.normal(size=(600, 12)) * np.where(site == "A", 1, 2)[:, None] + 3 * (site == "B")[:, None]
    X = (
        pd.DataFrame(values)
        .add_prefix("r")
        .mask(rng.random(values.shape) < 0.1)
        .assign(flag=site == "A", site=site)
    )
    table = Preprocessor.fit(X, Layout.flat(X.columns.drop("site"), "site"), Preprocessing(combat=True))
    a, b = (table.encode(X[site == name]) for name in "AB")
    assert np.abs(np.nanmean(a, 0) - np.nanmean(b, 0))[1:].max() < 0.35
    assert np.nanstd(a[:, 1:]) == pytest.approx(np.nanstd(b[:, 1:]), rel=0.05)
    assert set(a[:, 0]) == {1}
    np.testing.assert_array_equal(table.encode(X.assign(site="new")), X[table.columns].to_numpy(float))


def test_combat_keeps_the_effects_of_age_and_sex_and_leaves_clinical_columns_alone():
    """Site B is ten years older and mostly male, and its scanner adds 2."""
    rng = np.random.default_rng(0)
    at_b = np.arange(800) % 2
    age, male = 65 + 10 * at_b + rng.normal(0, 4, 800), rng.random(800) < 0.2 + 0.6 * at_b
    true = (male - 0.2 * age)[:, None] + rng.normal(0, 0.5, (800, 8))
    X = pd.DataFrame(true + 2 * at_b[:, None]).add_prefix("r").mask(rng.random(true.shape) < 0.1)
    X = X.assign(age=age, MMSE_total=29 - 4 * at_b + rng.normal(size=800), sex=np.where(male, "M", "F"))
    X["site"] = np.where(at_b, "B", "A")
    for columns in (X.columns[:-1], X.columns[:8]):
        table = Preprocessor.fit(X, Layout.flat(columns, "site"), Preprocessing(combat=True))
        raw = table.decode(table.encode(X))
        error = raw.filter(regex=r"^r\d") - true
        assert np.abs(error[at_b == 1].mean() - error[at_b == 0].mean()).max() < 0.15
        assert {"age", "sex", "site"} <= set(table.inputs)
        clinical = raw.columns.intersection(["age", "MMSE_total"])
        np.testing.assert_array_equal(raw[clinical], X[clinical])


def test_codes_that_the_layout_calls_text_are_categories():
    X = pd.DataFrame({"race": ["1", "2", "50"] * 9 + ["other"] * 5 + ["rare"] * 4})
    layout = Layout(Layout.flat(X).modalities, text=["race"])
    assert Preprocessor.fit(X, layout, Preprocessing()).categories == {"race": ["1", "2", "50", "other"]}


@pytest.mark.parametrize("n", [5, 6, 51, 52])
def test_a_blank_is_filled_with_the_median_only_if_a_crowd_has_it(n):
    X = pd.DataFrame(
        {"measure": np.random.default_rng(n).normal(size=n), "score": np.r_[[3] * 5, 1 : n - 4] % 7}
    )
    fill = Preprocessor.fit(X[["measure"]], Layout.flat(["measure"]), Preprocessing()).state["fill"][0]
    assert fill not in X.measure.tolist() and np.mean(X.measure < fill) == pytest.approx(0.5, abs=2 / n)
    assert n < 50 or Preprocessor.fit(X, Layout.flat(X), Preprocessing()).state["fill"][1] == X.score.median()


def test_combat_keeps_nothing_of_a_site_or_a_column_there_that_few_people_have():
    rng, people = np.random.default_rng(0), np.r_[np.zeros(12, int), 1:81]
    X = pd.DataFrame(rng.normal(size=(92, 4))).add_prefix("c").assign(site=["solo"] * 12 + ["a", "b"] * 40)
    X.loc[X.site == "b", "c0"] = np.nan

    def fitted(value):
        X.loc[91, "c0"] = value
        layout = Layout.flat(X.columns.drop("site"), "site")
        return Preprocessor.fit(X, layout, Preprocessing(combat=True), people).state["combat"]

    first, second = fitted(0.1), fitted(0.5)
    assert first["sites"] == ["a", "b"] and np.array_equal(first["shift"], second["shift"])
