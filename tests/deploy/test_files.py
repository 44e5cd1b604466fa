"""The Dockerfile, the compose file and Grafana's files agree with each other."""

import json
import re
import tomllib

import pytest
import yaml

from tests.deploy.dockerfile import ROOT, read_stages
from tests.deploy.stack import on_host, options_of

STAGES = read_stages()


def provisioned(grafana, kind):
    (path,) = on_host(grafana, f"/etc/grafana/provisioning/{kind}").iterdir()
    return yaml.safe_load(path.read_text())


def test_the_build_gets_all_that_the_wheel_needs_and_no_more():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    needed |= {"pyproject.toml", "constraints.txt", "LICENSE"}
    copied = {source for step in STAGES["build"].every("COPY") for source in step.split()[:-1]}
    rules = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert rules[0] == "*"
    assert copied == needed == {rule[1:] for rule in rules if rule.startswith("!")}


@pytest.mark.parametrize(("image", "extras"), [("service", []), ("bridge", ["sumo"])])
def test_an_image_has_only_its_own_extras_at_pinned_versions(image, extras):
    (copy,) = STAGES[image].every("COPY")
    builder = STAGES[copy.split()[0].removeprefix("--from=")]
    installs = re.findall(r"pip .*?install (.*)", "\n".join(builder.every("RUN")))
    assert installs
    assert all("--constraint constraints.txt" in install for install in installs)
    assert re.findall(r"\[(.*?)\]", " ".join(installs)) == extras


@pytest.mark.parametrize("image", ["service", "bridge"])
def test_an_image_does_not_run_as_root(image):
    assert int(STAGES[image].every("USER")[-1]) > 0


def test_the_bridge_has_the_libraries_that_sumo_is_tested_with():
    (tested,) = re.findall(r"(.*)# SUMO links", (ROOT / ".ci/run").read_text())
    assert set(tested.split()) <= set(" ".join(STAGES["bridge"].every("RUN")).split())


def test_a_plain_build_gives_the_service():
    assert list(STAGES)[-1] == "service"


@pytest.mark.parametrize("overrides", [[], ["deploy/live.yml"]])
def test_ports_are_published_on_loopback_only(compose, overrides):
    containers = compose(*overrides, NETWORK_FILE="network.json").values()
    ports = [port for container in containers for port in container.get("ports", [])]
    published = sorted((port["host_ip"], port["published"]) for port in ports)
    assert published == [("127.0.0.1", "3000"), ("127.0.0.1", "8000"), ("127.0.0.1", "9090")]


def test_a_moved_port_still_leads_to_where_its_container_listens(compose):
    containers = compose(UNBUNCH_PORT="8001", PROMETHEUS_PORT="9091", GRAFANA_PORT="3001")
    ports = {
        int(port["published"]): port["target"]
        for container in containers.values()
        for port in container.get("ports", [])
    }
    assert ports == {8001: 8000, 9091: 9090, 3001: 3000}
    variables = STAGES["service"].environment | containers["service"]["environment"]
    assert (variables["UNBUNCH_HOST"], variables["UNBUNCH_PORT"]) == ("0.0.0.0", "8000")
    assert options_of(containers["prometheus"])["--web.listen-address"] == "0.0.0.0:9090"


def test_the_bridge_waits_for_a_healthy_service_on_the_same_network(compose):
    containers = compose()
    assert containers["bridge"]["depends_on"]["service"]["condition"] == "service_healthy"
    assert containers["bridge"]["command"][:3] == ["sumo", "run", "city"]
    assert containers["service"]["environment"]["UNBUNCH_NETWORK"] == "city"


def test_live_service_needs_a_network_file_and_has_no_bridge(compose):
    assert "bridge" not in compose("deploy/live.yml", NETWORK_FILE="network.json")
    with pytest.raises(ValueError, match="give the path of a network file"):
        compose("deploy/live.yml")


def test_grafana_opens_on_a_dashboard_that_reads_the_stacks_prometheus(compose):
    containers = compose()
    grafana, prometheus = containers["grafana"], containers["prometheus"]
    (source,) = provisioned(grafana, "datasources")["datasources"]
    assert source["url"] == f"http://prometheus:{prometheus['ports'][0]['target']}"
    settings = on_host(prometheus, options_of(prometheus)["--config.file"]).read_text()
    interval = yaml.safe_load(settings)["global"]["scrape_interval"]
    assert source["jsonData"]["timeInterval"] == interval

    (provider,) = provisioned(grafana, "dashboards")["providers"]
    home = on_host(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert home.parent == on_host(grafana, provider["options"]["path"])
    panels = json.loads(home.read_text())["panels"]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
