import pytest

from adml.errors import UserError
from adml.methods.catalog import CATALOG, create
from adml.models.settings import dotted
from adml.tuning.space import space_for


@pytest.mark.parametrize("method", CATALOG)
def test_a_method_accepts_and_uses_every_setting_of_its_space(method):
    space = space_for(create(method))
    assert set(space.dimensions) == {
        key.removesuffix(".low")
        for key in dotted(create(method).search_space)
        if not key.endswith((".high", ".log"))
    }
    for key, dimension in space.dimensions.items():
        for value in dimension.values:
            assert dotted(space.model({key: value}).to_dict())[key] == value


def test_a_pipeline_replaces_adds_fixes_and_removes_settings():
    changes = {
        "generator": None,
        "encoder.lr": None,
        "encoder": {"layers": 3},
        "head.lr": {"low": "1e-4", "high": "1e-2", "log": True},  # YAML reads 1e-4 as text
        "head": {"epochs": {"low": 5, "high": 50}, "widths": [[8], [8, 4]]},
    }
    space = space_for(create("graph_fusion"), changes)
    assert not [key for key in space.dimensions if key.startswith("generator.")]
    assert not {"encoder.lr", "encoder.layers"} & set(space.dimensions)
    assert space.base.encoder.layers == 3
    assert space.dimensions["head.lr"].values == [1e-4, 1e-2]
    assert space.describe()["head.epochs"].startswith("IntDistribution")
    assert space.dimensions["head.widths"].setting("[8, 4]") == [8, 4]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"head.dropuot": [0.1, 0.2]}, "Did you mean 'head.dropout'"),
        ({"generater": None}, "no setting 'generater'"),
        ({"head.dropout": {"low": 0, "high": 2}}, "'head.dropout' cannot be 2"),
        ({"head.lr": {"low": 0.1}}, "range of 'head.lr'"),
        ({"head.lr": {"low": 0.1, "high": 0.01}}, "low below high"),
        ({"head.dropout": {"low": 0, "high": 0.5, "log": True}}, "above zero"),
        ({"head.epochs": {"low": 1.5, "high": 9}}, "'head.epochs' cannot be 1.5"),
        ({"head.lr": []}, "no choices"),
        ({"random_state": [0, 1]}, "cannot be searched"),
        ({"bagging.splits": [2, 3]}, "cannot be searched"),
    ],
)
def test_a_bad_space_is_refused_by_name(changes, message):
    with pytest.raises(UserError, match=message):
        space_for(create("graph_fusion"), changes)


def test_settings_that_the_model_does_not_use_are_not_searched():
    space = space_for(create("graph_fusion", {"encoder": {"rows": "real"}}))
    assert {key.partition(".")[0] for key in space.dimensions} == {"encoder", "head"}
