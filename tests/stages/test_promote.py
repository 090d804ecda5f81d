import pytest

from adml.models.served import ServedClassifier
from adml.tracking import store
from adml.tracking.registry import Registry
from tests.support import QUICK_PIPELINE, answer, invoke, write_study

MODELS = {
    "weak": {"method": "early_fusion", "keep": ["mmse"]},
    "twin": {"method": "early_fusion", "keep": ["mmse"]},
    "strong": {"method": "early_fusion", "keep": ["r0", "r1"], "preprocessing": {"imputation": "knn"}},
    "control": {"method": "early_fusion", "ablation": True},
    "logistic": {},
}


@pytest.fixture
def study(folder):
    return write_study(folder, pipeline=QUICK_PIPELINE | {"models": MODELS})


def aliased(alias="champion", name="clinic-classifier"):
    return Registry(store.connect()).aliased(name, alias)


def test_a_champion_has_to_be_beaten_and_can_be_brought_back(study):
    answer("baselines", *study, "--models", "weak")
    assert answer("promote", *study, "--dry-run")["champion"] is None
    assert answer("promote", *study)["champion"]["model"] == "weak"
    answer("baselines", *study, "--models", "twin")
    assert answer("promote", *study)["champion"]["model"] == "weak"

    answer("baselines", *study)
    assert answer("promote", *study, "--no-rows")["champion"]["model"] == "weak"
    assert "simple baseline scores higher" in invoke("promote", *study, "--metric", "log_loss").stderr
    assert (aliased().tags["model"], aliased("previous").tags["model"]) == ("strong", "weak")
    for words in (
        "research use only",
        "Holds subject rows: yes",
        "been chosen: AUC 0.",
        "Threshold",
        "r0, r1",
    ):
        assert words in aliased().card

    assert answer("promote", *study, "--rollback")["champion"]["model"] == "weak"
    assert aliased("previous").tags["model"] == "strong"
    assert "chosen by hand" in answer("run", *study, "--models", "strong")["reason"]
    assert answer("promote", *study, "--among", "all")["champion"]["model"] in ("logistic", "control")


def test_a_champion_from_other_folds_is_replaced_only_by_force(study):
    answer("promote", *study, "--models", "weak")
    other = *study, "--models", "strong", "--seed", 1
    kept = answer("promote", *other)
    assert kept["champion"]["model"] == "weak" and "other data or folds" in kept["reason"]
    assert answer("promote", *other, "--force")["champion"]["model"] == "strong"


def test_noise_is_not_promoted_and_the_run_says_why(folder):
    found = answer("run", *write_study(folder, signal=0), "--models", "early_fusion")
    assert found["champion"] is None and "not clearly better than chance" in found["reason"]


def test_a_model_that_scores_differently_once_loaded_is_not_promoted(study, monkeypatch):
    answer("baselines", *study, "--models", "weak")
    load = ServedClassifier.__init__

    def drifting(self, stored):
        stored["model"]["state"]["calibration"]["bias"][0] += 0.01
        load(self, stored)

    monkeypatch.setattr(ServedClassifier, "__init__", drifting)
    assert "does not reproduce" in answer("promote", *study)["reason"]
    assert aliased() is None


def test_the_generator_and_encoders_follow_their_classifier(folder):
    study = write_study(folder)
    answer(
        "pretrain", *study, "--set", "generator.denoiser=gaussian"
    )  # version 1 of each, used by no classifier
    answer("fuse", *study)
    answer("promote", *study)
    for kind in ("generator", "encoder"):
        behind = aliased(name=f"clinic-{kind}")
        assert behind.number == 2 and "mmd/AD" in behind.tags
        assert behind.uri in aliased().card and behind.run_id in aliased().card


def test_there_is_a_generator_to_sample_from_when_the_champion_has_none(folder):
    poor = {"keep": ["mmse"], **QUICK_PIPELINE["models"]["graph_fusion"]}
    study = write_study(
        folder, pipeline=QUICK_PIPELINE | {"models": {"graph_fusion": poor, "early_fusion": {}}}
    )
    assert answer("promote", *study)["champion"]["model"] == "early_fusion"
    assert invoke("sample", "clinic", "-n", 2).stdout.startswith("mmse,")
