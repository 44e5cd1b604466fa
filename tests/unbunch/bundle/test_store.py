"""Writing bundles, and refusing those that cannot be trusted."""

import json

import pytest
from onnx import helper

from tests import bundles
from tests.networks import line_network
from unbunch import ModelError, UnbunchError
from unbunch.bundle import store
from unbunch.bundle.actor import OnnxActor
from unbunch.bundle.store import read_bundle, write_bundle
from unbunch.core.observation import Observation
from unbunch.core.tables import Limits
from unbunch.core.transforms import Transforms
from unbunch.policies import Question, load_policy

SETTINGS = {"name": "m", "features": ["load"], "max_hold_s": 45, "training": {"steps": [1, 2]}}


def test_a_bundle_reads_back_as_written(tmp_path):
    transforms = Transforms(floor_share=0.5, count_scheduled=True)
    written = write_bundle(tmp_path / "new", b"graph", transforms=transforms, **SETTINGS)
    assert read_bundle(tmp_path / "new") == written
    assert read_bundle(tmp_path / "new/actor.onnx").manifest.digest == written.manifest.digest
    assert {path.name for path in written.path.iterdir()} == {"actor.onnx", "manifest.json"}


def test_a_shipped_bundle_is_found_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SHIPPED", tmp_path)
    bundles.linear_bundle(tmp_path / "small")
    assert read_bundle("small").path == tmp_path / "small"
    with pytest.raises(ModelError, match=r"shipped bundle \(small\)"):
        read_bundle("large")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2, "more": 1}, "format version 2"),
        ({"format_version": None}, "format_version"),
        ({"features": ["load", "moon"]}, "'moon'"),
        ({"features": ["load", "load"]}, "only once"),
        ({"max_hold_s": -1}, "max_hold_s"),
        ({"max_hold_s": float("nan")}, "not valid JSON"),
        ({"transforms": {"floor": 1}}, "transforms.floor"),
        ({"transforms": {"floor_share": 2}}, "floor_share"),
        ({"name": "a\nb"}, "name"),
        ({"actor_sha256": "0" * 64}, "checksum"),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_cause(tmp_path, changes, cause):
    bundles.linear_bundle(tmp_path)
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(ModelError, match=cause):
        read_bundle(tmp_path)


@pytest.mark.parametrize("name", ["actor.onnx", "manifest.json"])
def test_a_cut_or_missing_file_is_named(tmp_path, name):
    bundles.linear_bundle(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:40])
    with pytest.raises(ModelError, match=name):
        read_bundle(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(ModelError, match=name):
        read_bundle(tmp_path)


def test_a_failed_write_leaves_the_earlier_actor(tmp_path):
    (tmp_path / "actor.onnx").write_bytes(b"earlier")
    (tmp_path / "manifest.json").mkdir()
    with pytest.raises(UnbunchError, match="cannot write"):
        write_bundle(tmp_path, b"graph", transforms=Transforms(), **SETTINGS)
    assert (tmp_path / "actor.onnx").read_bytes() == b"earlier"


def product(weights, **shape):
    node = helper.make_node("MatMul", ["features", "weights"], ["proposal_s"])
    return bundles.onnx_of([node], {"weights": weights}, **shape)


@pytest.mark.parametrize(
    ("onnx", "cause"),
    [
        (b"junk", "not an ONNX model"),
        (product([1, 1], batch=1), "actor failed"),
        (product([1, 1, 1], width=3), "actor failed"),
        (product([[1], [1]]), "shape"),
        (product([float("nan"), 1]), "non-finite"),
    ],
    ids=["junk", "fixed batch", "wrong width", "column", "nan"],
)
def test_an_actor_that_cannot_serve_is_refused_on_loading(tmp_path, onnx, cause):
    with pytest.raises(ModelError, match=f"actor.onnx.*{cause}"):
        OnnxActor(read_bundle(bundles.bundle_of(tmp_path, onnx)))


def test_an_actor_gets_its_features_in_the_manifests_order(tmp_path):
    folder = bundles.linear_bundle(tmp_path, {"provisional": 7.0, "no_leader": 2.0}, bias_s=1.0)
    seen = [Observation(provisional=True, has_leader=True), Observation()]
    answers = load_policy(folder, line_network()).answer([Question(obs, Limits()) for obs in seen])
    assert [answer.advice.proposal_s for answer in answers] == [8, 3]
