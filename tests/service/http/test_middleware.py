"""Keys, roles, and what another site's page can make a browser send."""

import pytest

from service.http.keys import read_keys
from service.http.middleware import Access
from tests.service.line import OBSERVATION, event
from unbunch import ServiceError, SettingsError
from unbunch.cli import main
from unbunch.client import ServiceClient
from unbunch.launch import running_service

KEYS = {role: f"{role}-0123456789abcdef" for role in ("feed", "dispatcher", "viewer", "driver")}
READERS = {"viewer", "dispatcher"}
CALLS = [
    ("POST", "/v1/events", {"events": [event()]}, {"feed"}),
    ("POST", "/v1/decisions", {"observations": [OBSERVATION]}, {"feed"}),
    ("POST", "/v1/commands", {"type": "resume"}, {"dispatcher"}),
    ("GET", "/v1/commands", None, READERS),
    ("GET", "/v1/routes", None, READERS),
    ("GET", "/metrics", None, READERS),
    ("GET", "/v1/model", None, {*READERS, "feed"}),
    ("GET", "/v1/network", None, {*READERS, "feed"}),
    ("GET", "/v1/access", None, set(KEYS)),
    ("GET", "/v1/advice?vehicle_id=bus0", None, {*READERS, "driver"}),
    ("POST", "/v1/acknowledgements", {"vehicle_id": "bus0"}, {"driver", "feed", "dispatcher"}),
]


def bearer(role):
    return {"Authorization": f"Bearer {KEYS[role]}"}


@pytest.fixture
def keys_file(tmp_path):
    tables = (f'[[keys]]\nname = "a {r}"\nrole = "{r}"\nkey = "{k}"\n' for r, k in KEYS.items())
    (tmp_path / "keys.toml").write_text("".join(tables))
    return tmp_path / "keys.toml"


@pytest.fixture
def locked(start, keys_file):
    return start(access=Access(read_keys(keys_file)))


@pytest.mark.parametrize(("method", "path", "body", "allowed"), CALLS)
def test_each_role_is_refused_what_is_not_its_own(locked, method, path, body, allowed):
    locked.post("/v1/events", json={"events": [event()]}, headers=bearer("feed"))
    codes = {
        r: locked.request(method, path, json=body, headers=bearer(r)).status_code for r in KEYS
    }
    assert codes == {role: 200 if role in allowed else 403 for role in KEYS}


def test_a_drivers_key_opens_what_the_drivers_page_needs_and_nothing_else(locked):
    def opened(headers):
        return {
            path
            for path, methods in locked.get("/openapi.json").json()["paths"].items()
            for method in methods
            if locked.request(method, path, headers=headers).status_code not in (401, 403)
        }

    needed = {"access", "advice", "acknowledgements", "vehicle", "vehicles"}
    assert opened(bearer("driver")) - opened({}) == {f"/v1/{name}" for name in needed}


def test_only_health_the_schema_and_the_empty_pages_need_no_key(locked):
    paths = locked.get("/openapi.json").json()["paths"]
    wrong = {"Authorization": f"Bearer {KEYS['dispatcher'][:-1]}"}
    for headers in {}, wrong, {"Authorization": b"Bearer \xff"}:
        let_in = {
            path
            for path, methods in paths.items()
            for method in methods
            if locked.request(method, path, headers=headers).status_code != 401
        }
        assert {"/healthz", "/readyz"} <= let_in
        assert not any(path.startswith(("/v1", "/metrics")) for path in let_in)


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:9000"}, 403),
        ({"Host": "127.0.0.1:8000", "Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.test:8000", "Origin": "http://rebound.test:8000"}, 403),
    ],
)
def test_a_browser_sends_commands_only_from_the_services_own_pages(http, headers, code):
    assert http.post("/v1/commands", json={"type": "pause"}, headers=headers).status_code == code
    assert len(http.get("/v1/commands").json()["standing"]) == (code == 200)


def test_with_keys_the_service_may_have_a_name(locked):
    headers = bearer("dispatcher") | {"Host": "buses.test", "Origin": "https://buses.test"}
    assert locked.post("/v1/commands", json={"type": "pause"}, headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("feed-0123456789abcdef", "feed-0123"), "at least 16 characters"),
        (("feed-0123456789abcdef", "viewer-0123456789abcdef"), "have one key"),
        (('role = "feed"', 'role = "admin"'), "keys.0.role"),
        (('"feed-0123456789abcdef"', "feed-0123456789abcdef"), "is not TOML"),
    ],
)
def test_a_bad_keys_file_names_its_fault_but_no_key(keys_file, change, cause):
    keys_file.write_text(keys_file.read_text().replace(*change))
    with pytest.raises(SettingsError, match=cause) as refusal:
        read_keys(keys_file)
    assert "0123" not in str(refusal.value).replace(str(keys_file), "")


def test_the_client_sends_its_key(keys_file):
    with running_service("campus-a", "none", options=[f"--keys={keys_file}"]) as url:
        with ServiceClient(url, key=KEYS["feed"]) as client:
            assert client.model()["model"] == "none"
        with ServiceClient(url) as client, pytest.raises(ServiceError, match="send a valid key"):
            client.model()


def test_listening_beyond_loopback_needs_keys_or_the_flag(capsys, monkeypatch):
    monkeypatch.setattr("service.monitoring.logs.log_to_stderr", lambda: None)
    with pytest.raises(SystemExit):
        main(["serve", "--network=campus-a", "--model=none", "--host=0.0.0.0"])
    assert "--allow-anonymous" in capsys.readouterr().err
