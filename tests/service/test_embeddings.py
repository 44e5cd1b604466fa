import httpx2

from tests.caches import cache_file, embedding_bundle
from tests.service.calls import metric, post
from tests.service.line import event, line
from unbunch.launch import running_service
from unbunch.network.store import save_network


def test_the_service_uses_the_cache_and_imports_no_model_library(tmp_path, monkeypatch):
    for library in ("torch", "transformers", "sentence_transformers"):
        (tmp_path / f"{library}.py").write_text("import os; os._exit(1)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    save_network(line(), tmp_path / "network.json")
    cache, model = cache_file(tmp_path / "stops.json", {"S1": 1.5}), embedding_bundle(tmp_path)
    with (
        running_service(tmp_path / "network.json", model, embeddings=cache) as url,
        httpx2.Client(base_url=url, trust_env=False) as http,
    ):
        decisions = post(http, [event(stop=stop) for stop in (1, 2, 3)])
        assert [decision["proposal_s"] for decision in decisions] == [35, 20, 20]
        assert metric(http, "unbunch_neutral_embeddings_total") == 2
        assert http.get("/v1/model").json()["embeddings"]["stops"] == 1
