"""`unbunch stops embed --endpoint`, against a stand-in for the chat completions API on loopback.

Only a stand-in can be made to fail on cue. `benchmarks/stop_tags.py` runs against a real server.
"""

import json
import logging
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.networks import line_network
from training.semantic import endpoint
from unbunch.embeddings.cache import read_cache
from unbunch.network.store import save_network
from unbunch.policies import load_policy

KEY = "sk-made-up-0123"
NETWORK = line_network(stops=3)


def completion(content):
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": content}}]}


class Handler(BaseHTTPRequestHandler):
    """Gives the replies in `script`, and after them, or for None, the schema's last word."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.path, self.headers["Authorization"], request))
        schema = request["response_format"]["json_schema"]["schema"]
        answer = completion(json.dumps({"answer": schema["properties"]["answer"]["enum"][-1]}))
        status, reply = (self.server.script and self.server.script.pop(0)) or (200, answer)
        if status:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(endpoint.KEY_VARIABLE, KEY)
    monkeypatch.setattr(endpoint, "RETRIES", endpoint.RETRIES.new(backoff_factor=0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.script = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "stops.json"


@pytest.fixture
def embed(unbunch, server, tmp_path, out):
    save_network(NETWORK, tmp_path / "network.json")
    usual = "--endpoint", server.url, "--language-model=small"
    command = "stops", "embed", tmp_path / "network.json", "--out", out, "--basis=dqn-campus"
    return lambda *options: unbunch(*command, *(options or usual))


def test_the_endpoints_choices_among_the_allowed_words_become_tags(embed, server, out):
    assert embed()[0] == 0
    assert read_cache(out).stops["S1"].tags == (
        *("place:street", "network:through", "volume:quiet", "timing:steady"),
        *("description:missing", "history:missing"),
    )
    path, authorization, request = server.asked[0]
    assert (path, authorization) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (request["model"], request["temperature"]) == ("small", 0)
    assert load_policy("dqn-campus", NETWORK, out).stops.known[:-1].all()
    assert KEY not in out.read_text()


def test_a_model_that_refuses_a_temperature_is_not_sent_one_again(embed, server):
    server.script = [(400, {"error": {"message": "Unsupported value: 'temperature'"}})]
    assert embed()[0] == 0
    sent = ["temperature" in request for _, _, request in server.asked]
    assert sent == [True] + [False] * (len(sent) - 1)


def test_the_prompt_asks_for_json_and_a_fenced_answer_will_do(embed, server, out):
    server.script = [(200, completion('```json\n{"answer": "school"}\n```'))]
    assert embed()[0] == 0
    assert "place:education" in out.read_text()
    (message,) = server.asked[0][2]["messages"]
    assert 'JSON: {"answer": "housing"} or {"answer": "school"} or' in message["content"]


@pytest.mark.parametrize(
    "fault", [(429, {}), (503, {}), (0, {}), (200, {}), (200, completion('{"answer": "castle"}'))]
)
def test_a_passing_fault_is_retried(embed, server, out, fault):
    server.script = [fault, fault]
    assert embed()[0] == 0
    assert server.asked[0] == server.asked[2] != server.asked[3]
    assert read_cache(out).stops["S0"].tags[0] == "place:street"


@pytest.mark.parametrize(
    ("status", "reply", "tries", "message"),
    [
        (401, {"error": {"message": f"Bad key {KEY}"}}, 1, "401 (check UNBUNCH_ENDPOINT_KEY)"),
        (404, {"error": {"message": "no model small"}}, 1, "no model small"),
        (307, {}, 1, "answered 307"),
        (500, {}, 6, "answered 500"),
        (0, {}, 6, "did not answer"),
        (200, completion("A castle"), 3, "none of housing, school"),
    ],
)
def test_a_lasting_fault_is_named_without_the_key(
    embed, server, out, caplog, status, reply, tries, message
):
    caplog.set_level(logging.DEBUG)
    server.script = [(status, reply)] * 10
    code, output = embed()
    assert (code, len(server.asked), out.exists()) == (1, tries, False)
    assert message in output
    assert KEY not in output + caplog.text


def test_a_broken_run_resumes_and_asks_nothing_twice(embed, server, out):
    server.script = [None, None, (400, {})]
    assert embed()[0] == 1
    with out.with_name("stops.json.answers").open("a") as answers:
        answers.write("\nhalf a li")
    del server.asked[-1]
    assert embed()[0] == 0
    prompts = [request["messages"][0]["content"] for _, _, request in server.asked]
    assert len(prompts) == len(set(prompts)) > 3
    assert {path.name for path in out.parent.iterdir()} == {"network.json", "stops.json"}


def test_a_correction_needs_no_endpoint_and_a_changed_stop_does(embed, out, tmp_path):
    embed()
    out.write_text(out.read_text().replace("place:street", "place:work", 1))
    assert embed("--basis=dqn-campus")[0] == 0
    (tmp_path / "more.csv").write_text("stop_id,nearby\nS1,Clinic\n")
    assert "give --endpoint again" in embed("--attributes", tmp_path / "more.csv")[1]


def test_bad_settings_are_refused_before_anything_is_sent(embed, server, monkeypatch):
    assert "as --language-model" in embed("--endpoint", server.url)[1]
    for url in (server.url.removeprefix("http://"), server.url.replace("//", f"//me:{KEY}@")):
        output = embed("--endpoint", url, "--language-model=small")[1]
        assert ("must be like" in output, KEY in output) == (True, False)
    monkeypatch.setenv(endpoint.KEY_VARIABLE, f"{KEY}\nmore")
    output = embed()[1]
    assert ("no key has" in output, KEY in output) == (True, False)
    assert not server.asked
