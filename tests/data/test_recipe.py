import numpy as np
import pandas as pd
import pytest

from adml.errors import UserError


@pytest.fixture
def recipe(study, save, described):
    return described(save(study), label="dx", missing={"age": [999]}).recipe


@pytest.mark.parametrize("copies", [1, 150])
def test_posted_rows_are_recoded_like_the_file(recipe, copies):
    rows = [
        {" AGE ": 999, "Tau": ">1700", "sex": " F", "other": 1},
        {" AGE ": "71", "Tau": None, "sex": None},
    ]
    frame = recipe.recode(pd.DataFrame(rows * copies, dtype=object))
    assert frame.columns.tolist() == ["age", "tau", "sex", "other"]
    np.testing.assert_array_equal(frame[["age", "tau"]], [[np.nan, 1700], [71, np.nan]] * copies)
    assert frame["sex"].fillna("blank").tolist() == ["F", "blank"] * copies
    pd.testing.assert_frame_equal(recipe.recode(frame), frame)


def test_files_keep_their_order_and_are_numbered_without_an_id(recipe, study, save):
    keys, frame = recipe.read([save(study[::-1].drop(columns="dx"))])
    assert keys["id"].tolist() == study["subject"][::-1].tolist()
    np.testing.assert_array_equal(frame["tau"], study["tau"][::-1])
    assert recipe.read([save(study[:3].drop(columns="subject"))])[0]["id"].tolist() == ["1", "2", "3"]


def test_only_the_stray_words_of_training_are_read_as_blank(study, load, save, assert_read_again):
    study = study.astype({"tau": object})
    study.loc[4, "tau"] = "refused"
    cohort = load(study)
    assert_read_again(cohort, [save(study)])
    with pytest.raises(UserError, match=r"'tau'.*row 6 of study.csv holds 'high'"):
        cohort.recipe.read([save(study.replace("refused", "high"))])


def test_a_column_given_twice_is_refused(recipe):
    with pytest.raises(UserError, match="'age' and 'AGE'"):
        recipe.recode(pd.DataFrame({"age": [70], "AGE": [80]}))


def test_the_recipe_holds_no_id_or_path(recipe, tmp_path):
    assert tmp_path.name not in recipe.to_json()
    assert "001" not in recipe.to_json()


def test_a_row_needs_an_id_or_a_value_to_be_a_subject(recipe, save):
    rows = pd.DataFrame({"subject": ["", "a", ""], "age": ["-", "", "70"]})
    assert recipe.read([save(rows)])[0]["id"].tolist() == ["a", "row 4"]
