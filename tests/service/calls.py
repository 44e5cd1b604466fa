"""The requests that the tests of the service make."""

import json

from prometheus_client.parser import text_string_to_metric_families


def post(http, events, **envelope):
    response = http.post("/v1/events", json={"events": events, **envelope})
    assert response.status_code == 200, response.text
    return response.json()["decisions"]


def post_raw(http, content, path="/v1/events"):
    return http.post(path, content=content, headers={"Content-Type": "application/json"})


def samples(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def metric(http, name, **labels):
    """The sum of the series that have these labels."""
    found = [
        s.value for s in samples(http) if s.name == name and labels.items() <= s.labels.items()
    ]
    assert found, f"no series {name} {labels}"
    return sum(found)


def command(http, type, **fields):
    response = http.post("/v1/commands", json={"type": type, **fields})
    assert response.status_code == 200, response.text
    return response.json()["standing"]


def server_events(text):
    """The id, kind and data of each message in a stream's text."""
    blocks = (
        dict(line.split(": ", 1) for line in block.split("\n")) for block in text.split("\n\n")[:-1]
    )
    return [
        (each["id"], each["event"], json.loads(each["data"])) for each in blocks if "data" in each
    ]
