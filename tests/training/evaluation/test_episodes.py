"""Reading the models of a comparison."""

import pytest

from training.evaluation.episodes import ModelSet, read_model_set
from unbunch.errors import ModelError


def test_no_control_comes_first_and_each_model_once():
    assert read_model_set(["welfare", "none", "welfare"]) == ModelSet(("none", "welfare"), {})


def test_a_label_groups_the_models_after_it():
    model_set = read_model_set(["h2o=runs/a:paper+runs/b:paper"])
    assert model_set.models == ("none", "runs/a:paper", "runs/b:paper")
    assert model_set.groups == {"h2o": ("runs/a:paper", "runs/b:paper")}


@pytest.mark.parametrize("name", ["welfare:gain=0.5,shared=1", "runs/seed=1", "./a=b+c"])
def test_constants_and_paths_are_not_groups(name):
    assert read_model_set([name]) == ModelSet(("none", name), {})


@pytest.mark.parametrize(
    "named", [["g="], ["g=a+"], ["g=a+a"], ["g=a+none"], ["g=a", "g=b"], ["none=a"], ["a=a+b"]]
)
def test_an_unclear_group_is_refused(named):
    with pytest.raises(ModelError):
        read_model_set(named)
