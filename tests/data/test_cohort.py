import numpy as np
import pandas as pd
import pytest

from adml.data.building.template import describe
from adml.data.load import load_cohort
from adml.errors import UserError


@pytest.mark.parametrize(
    "classes",
    [
        ("Control", "AD"),
        ("0", "1"),
        ("no", "yes"),
        ("healthy", "FTD"),
        ("MCI", "Dementia"),
        ("NL", "MCI", "AD"),
    ],
)
def test_classes_run_from_healthy_to_affected(study, load, classes):
    assert load(study.assign(dx=np.resize(classes[::-1], 60))).classes == classes


@pytest.mark.parametrize("classes", [("1", "2"), ("A", "B"), ("MCI", "FTD")])
def test_an_unclear_positive_class_is_asked_for(study, load, classes):
    study["dx"] = np.resize(classes, 60)
    with pytest.raises(UserError, match="positive: "):
        load(study)
    assert load(study, positive=classes[0].lower()).classes == classes[::-1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [("AD", "one class only"), (np.linspace(0, 1, 60), "continuous"), (None, "blank in every row")],
)
def test_an_unusable_label_gets_a_message(study, load, labels, message):
    with pytest.raises(UserError, match=message):
        load(study.assign(dx=labels))


def test_rows_without_a_label_or_a_feature_are_dropped_and_counted(study, load):
    study.loc[:2, "dx"] = [None, "n/a", "Unknown"]
    study.loc[3, ["age", "sex", "tau", "ratio", "town"]] = None
    assert load(study).dropped == {"no label": 3, "no known feature": 1}


def test_a_task_keeps_its_classes_even_with_hyphens_in_their_names(study, load):
    cohort = load(study.assign(dx=np.resize(["non-demented", "early MCI", "AD"], 60)))
    assert cohort.tasks() == [
        "AD-early MCI",
        "AD-non-demented",
        "early MCI-non-demented",
        "AD-early MCI-non-demented",
    ]
    pair = cohort.for_task("early MCI-non-demented")
    assert pair.name == "study-early_MCI-non-demented"
    assert pair.summary()["classes"] == {"non-demented": 20, "early MCI": 20}
    assert pair.digest != cohort.digest
    np.testing.assert_array_equal(pair.X["tau"], study.set_index("subject")["tau"][pair.ids])
    assert cohort.for_task(cohort.tasks()[-1]) is cohort
    with pytest.raises(UserError, match="AD-early MCI"):
        cohort.for_task("AD-CN")


def test_age_sex_apoe_and_site_become_covariates(study, load):
    cohort = load(study.assign(APOE=np.resize(["3/4", "3/3", None], 60)), site="town")
    assert "town" not in cohort.layout.columns
    expected = {"age": float(study["age"][0]), "sex": {"F": "female", "M": "male"}[study["sex"][0]]}
    first = cohort.covariates[cohort.ids == "001"].iloc[0].to_dict()
    assert first == expected | {"apoe4": "carrier", "site": study["town"][0]}


def test_a_cohort_file_sets_classes_nodes_domains_and_edges(study, save, described):
    edges = save(pd.DataFrame({"from": ["Fluid", "age"], "to": ["age", "fluid"]}), "edges.csv")
    cohort = described(
        save(study),
        label="dx",
        classes={"no": "CN", "yes": ["AD"]},
        include={"age": {"min": 70}},
        modalities={
            "lab": {"nodes": {"fluid": ["tau", "rat*"], "age": "age"}, "edges": edges.name},
            "rest": {"domains": {"demographics": ["sex"]}},
        },
    )
    lab, rest = cohort.layout.modalities
    assert (lab.nodes, lab.edges) == ({"fluid": ["tau", "ratio"], "age": ["age"]}, [("age", "fluid")])
    assert rest.domains == {"demographics": ["sex"]}
    assert cohort.classes == ("no", "yes")
    assert len(cohort.X) == (study["age"] >= 70).sum()
    assert cohort.left_out == {"town": "is in no modality"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exlude": ["age"]}, "Did you mean 'exclude'"),
        ({"exclude": ["agee"]}, "Did you mean 'age'"),
        ({"visits": "last"}, "at 'visits'"),
        ({"id_pattern": "("}, "regular expression"),
        ({"classes": ["CN", "MCI"]}, "class 'MCI'"),
        ({"modalities": {"a": {"columns": ["tau", "age"], "edges": [["tau", "agee"]]}}}, "ends at 'agee'"),
        ({"modalities": {"a": {"atlas": "dkt62"}}}, "too few columns"),
    ],
)
def test_a_mistake_in_a_cohort_file_is_named(study, save, described, settings, message):
    with pytest.raises(UserError, match=message):
        described(save(study), label="dx", **settings)


def test_init_writes_a_file_that_loads_from_its_own_folder(study, save, load, tmp_path):
    study = study.rename(columns={"dx": "no: #1"})
    (folder := tmp_path / "project").mkdir()
    text = describe([save(study, "my data, v2.csv")], folder=folder, label="no: #1")
    (folder / "cohort.yaml").write_text(text)
    assert "Found 60 subjects" in text
    assert load_cohort(str(folder / "cohort.yaml")).digest == load(study, label="no: #1").digest


def test_init_says_what_would_stop_a_run(study, save, tmp_path):
    text = describe([save(study.assign(drug=study["dx"] == "AD"))], folder=tmp_path)
    assert text.startswith("# TO SETTLE BEFORE RUNNING: Column 'drug'")
    (tmp_path / "cohort.yaml").write_text(text.replace("exclude: []", "exclude: [drug]"))
    assert load_cohort(str(tmp_path / "cohort.yaml")).left_out == {"drug": "is excluded"}
