"""Classes, their order, and each person's first visit."""

import numpy as np
import pandas as pd
import pytest

from adml.errors import UserError


@pytest.mark.parametrize(
    "classes",
    [
        ("Normal cognition", "MCI", "Dementia"),
        ("No cognitive impairment", "Mild cognitive impairment (MCI)", "Alzheimer's dementia"),
        ("Cognitively healthy", "FTD", "AD"),
        ("CDR 0", "CDR 0.5", "CDR 1"),
        ("SCD", "MCI", "AD"),
        ("Dementia free", "MCI", "Dementia"),
    ],
)
def test_the_words_settle_the_reference(study, load, classes):
    assert load(study.assign(dx=np.resize(classes[::-1], 60))).classes == classes


@pytest.mark.parametrize("classes", ["123", "ABC", ("MCI", "FTD", "AD"), ("gesund", "MCI", "Demenz")])
@pytest.mark.parametrize("positive", [False, True])
def test_an_unclear_reference_is_asked_for(study, load, pasted, classes, positive):
    options = {"positive": classes[-1]} if positive else {}
    stop, cohort = pasted(lambda: load(study.assign(dx=np.resize(list(classes), 60)), **options))
    assert "is the reference" in stop and set(cohort.classes) == set(classes)


@pytest.mark.parametrize("code", ["-99", ".a", "9", "pending", "Not assessed", "TBD"])
def test_a_code_among_named_classes_is_no_label(study, load, code):
    study.loc[:7, "dx"] = code
    cohort = load(study)
    assert cohort.classes == ("CN", "AD") and cohort.dropped == {"no label": 8}


@pytest.mark.parametrize("code", [-99, -1, 9, 999])
def test_a_code_among_numbered_classes_is_asked_about(study, load, pasted, code):
    study["dx"] = [code] * 6 + [0, 1] * 27
    cohort = pasted(lambda: load(study))[1]
    assert cohort.classes == ("0", "1") and cohort.dropped == {"no label": 6}


def test_signs_can_be_the_label(study, load):
    study["dx"] = np.resize(["-", "+"], 60)
    assert load(study).summary()["classes"] == load(study, positive="+").summary()["classes"]
    assert load(study).summary()["classes"] == {"neg": 30, "pos": 30}


def test_identical_rows_with_two_labels_have_none_unless_they_are_two_visits(study, load):
    twice = pd.concat([study, study[:1].assign(dx="AD")])
    cohort = load(twice, id="subject")
    assert "001" not in cohort.ids and cohort.dropped == {"identical rows with different labels": 2}
    assert len(load(twice.assign(visit=[1] * 60 + [2]), id="subject").X) == 61


@pytest.fixture
def visits(study, save, described):
    """Everyone has AD at the second visit, which stands first in the file for half of them."""

    def visits(first, second, settings=(), **more):
        rows = [study.assign(visit=first), study.assign(visit=second, dx="AD", tau=study["tau"] + 9)]
        rows = [own.assign(**{name: pair[i] for name, pair in more.items()}) for i, own in enumerate(rows)]
        path = save(pd.concat(rows).sample(frac=1, random_state=0))
        return described(path, label="dx", id="subject", visits="first", **dict(settings))

    return visits


@pytest.mark.parametrize(
    "names",
    [
        *[
            ("baseline_arm_1", "followup_arm_1"),
            (2, 10),
            ("V2", "V10"),
            ("m06", "y1"),
            ("screening", "baseline"),
        ],
        *[
            ("6 months", "1 year"),
            ("ses-02", "ses-10"),
            ("2019-12-01", "2020-01-02"),
            ("25/12/2019", "01/02/2020"),
        ],
        *[
            ("12/25/2019", "01/02/2020"),
            ("Week 12", "Month 6"),
            ("9 Dec 2019", "1 Apr 2020"),
            ("pre", "post"),
            ("Day -14", "Day 1"),
            ("Week -4", "Week -2"),
            ("12.2019", "1.2020"),
            (20191201, 20200102),
        ],
    ],
)
def test_the_first_visit_is_the_earliest(visits, names):
    cohort = visits(*names)
    assert cohort.summary()["classes"] == {"CN": 30, "AD": 30} and set(cohort.keys["visit"]) == {
        str(names[0])
    }


@pytest.mark.parametrize(
    "names",
    [
        ("spring", "autumn"),
        ("visit 3", "followup 1"),
        ("B", "A"),
        ("Day-14", "Day 1"),
        ("01122019", "01012020"),
        ("1", "-99"),
    ],
)
def test_names_that_do_not_settle_the_order_need_dates_or_an_answer(visits, names):
    with pytest.raises(UserError, match="visit_order: "):
        visits(*names)
    given = visits(*names, {"visit_order": list(names)})
    assert given.summary()["classes"]["AD"] == 30 and given.recipe.visit_order == [n.lower() for n in names]
    assert visits(*names, seen=("2019-05-01", "2020-01-01")).digest == given.digest


def test_dates_that_give_two_orders_are_asked_about(visits):
    with pytest.raises(UserError, match="dates: day-first"):
        visits("02/01/2020", "01/02/2020")
    assert visits("02/01/2020", "01/02/2020", {"dates": "day-first"}).summary()["classes"]["AD"] == 30


def test_include_takes_categories_by_word_or_code(study, save, described):
    path = save(study.assign(arm=np.resize([1, 2, 3], 60)))
    cohort = described(path, label="dx", include={"sex": "f", "arm": [1, 3], "age": {"max": 85}})
    assert len(cohort.X) == ((study["sex"] == "F") & (study.index % 3 != 1) & (study["age"] <= 85)).sum()
    with pytest.raises(UserError, match=r"No row has 'female' in column 'sex'\. It holds 'F', 'M'"):
        described(path, label="dx", include={"sex": ["female"]})


def test_names_that_contradict_the_dates_are_asked_about(visits, pasted):
    stop, cohort = pasted(lambda: visits(7, 2, seen=("2019-05-01", "2020-01-01")))
    assert "visit_order: " in stop and cohort.summary()["classes"] == {"CN": 30, "AD": 30}


@pytest.mark.parametrize("word", ["excluded", "Withdrawn", "lost to follow-up", "ND", "77", "0"])
def test_a_label_that_may_be_no_class_is_asked_about(study, load, pasted, word):
    study.loc[:7, "dx"] = word
    cohort = pasted(lambda: load(study))[1]
    assert cohort.classes == ("CN", "AD") and cohort.dropped == {"no label": 8}


def test_a_code_is_not_the_reference_of_two_classes(study, load):
    with pytest.raises(UserError, match="holds '-99'"):
        load(study.assign(dx=np.resize([1, -99], 60)))
    assert load(study.assign(dx=np.resize([1, -1], 60))).classes == ("-1", "1")
