"""The Dockerfile, the compose file and Grafana's files agree with each other."""

import json
import re
import tomllib

import pytest
import yaml

from tests.deploy.dockerfile import ROOT, read_stages
from tests.deploy.monitoring import PANELS
from tests.deploy.stack import LIVE, REDIS, on_host, options_of

STAGES = read_stages()
FILES = {"NETWORK_FILE": "network.json", "KEYS_FILE": "keys.toml", "VIEWER_KEY_FILE": "viewer-key"}
LAYOUTS = [[], [REDIS], [LIVE], [LIVE, REDIS]]


def provisioned(grafana, kind):
    (path,) = on_host(grafana, f"/etc/grafana/provisioning/{kind}").iterdir()
    return yaml.safe_load(path.read_text())


def services_of(containers):
    """The variables of each container that runs `unbunch serve`."""
    return {
        name: STAGES["service"].environment | container["environment"]
        for name, container in containers.items()
        if container.get("build", {}).get("target") == "service"
    }


def test_the_build_gets_all_that_the_wheel_needs_and_no_more():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    needed |= {"pyproject.toml", "constraints.txt", "LICENSE"}
    copied = {source for step in STAGES["build"].every("COPY") for source in step.split()[:-1]}
    rules = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert rules[0] == "*"
    assert copied == needed == {rule[1:] for rule in rules if rule.startswith("!")}


@pytest.mark.parametrize(("image", "extras"), [("service", ["redis"]), ("bridge", ["sumo"])])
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


def test_the_image_keeps_its_journal_in_a_volume_that_its_user_owns(compose):
    (mount,) = compose()["service"]["volumes"]
    assert (mount["type"], mount["target"]) == ("volume", "/state")
    assert STAGES["service"].environment["UNBUNCH_STATE"].startswith("/state/")
    steps = STAGES["service"].every("RUN")
    assert "install --directory --owner unbunch --group unbunch /state" in steps


def test_only_the_demo_lets_anyone_in(compose):
    image = STAGES["service"]
    assert "anonymous" not in str([image.environment, image.command("CMD")]).lower()
    for options in LAYOUTS:
        for variables in services_of(compose(*options, **FILES)).values():
            access = variables["UNBUNCH_ALLOW_ANONYMOUS"], "UNBUNCH_KEYS" in variables
            assert access == (("false", True) if LIVE in options else ("true", False))


def test_each_layout_has_one_journal_and_shares_it_with_no_other(compose):
    layouts = [services_of(compose(*options, **FILES)).values() for options in LAYOUTS]
    journals = [{variables["UNBUNCH_STATE"] for variables in layout} for layout in layouts]
    assert [len(journal) for journal in journals] == [1, 1, 1, 1]
    assert len(set.union(*journals)) == 4


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_prometheus_scrapes_the_services_that_run_and_no_others(compose, options):
    containers = compose(*options, **FILES)
    (prometheus,) = (c for name, c in containers.items() if name.startswith("prometheus"))
    (group,) = yaml.safe_load(on_host(prometheus, "/etc/prometheus/targets.yml").read_text())
    assert group["targets"] == [f"{name}:8000" for name in services_of(containers)]
    assert len(group["targets"]) == (2 if REDIS in options else 1)


def test_the_default_profile_can_be_asked_for_by_name(compose):
    assert compose("--profile=sqlite") == compose()


def test_only_the_replicas_can_reach_redis(compose):
    containers = compose(REDIS)
    assert "ports" not in containers["redis"]
    (network,) = containers["redis"]["networks"]
    joined = {name for name, container in containers.items() if network in container["networks"]}
    assert joined == {"redis", "replica-1", "replica-2"}


def test_the_replicas_stand_where_the_bridge_and_grafana_look(compose):
    containers = compose(REDIS)
    for name in ("replica-1", "replica-2"):
        assert containers[name]["networks"]["default"]["aliases"] == ["service"]
        assert containers["bridge"]["depends_on"][name]["condition"] == "service_healthy"
    assert containers["prometheus-replicas"]["networks"]["default"]["aliases"] == ["prometheus"]


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_ports_are_published_on_loopback_only(compose, options):
    containers = compose(*options, **FILES).values()
    ports = [port for container in containers for port in container.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    services = ["8000", "8001"] if REDIS in options else ["8000"]
    assert sorted(port["published"] for port in ports) == ["3000", *services, "9090"]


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


@pytest.mark.parametrize("missing", FILES)
def test_live_service_names_a_file_that_it_was_not_given(compose, missing):
    with pytest.raises(ValueError, match=f"{missing}.*give the path of a"):
        compose(LIVE, **{name: path for name, path in FILES.items() if name != missing})


def test_live_service_has_no_bridge(compose):
    assert "bridge" not in compose(LIVE, **FILES) | compose(LIVE, REDIS, **FILES)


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


def test_the_panels_fill_the_grid_without_overlapping():
    cells = [
        (place["y"] + down, place["x"] + across)
        for place in (panel["gridPos"] for panel in PANELS)
        for down in range(place["h"])
        for across in range(place["w"])
    ]
    assert sorted(cells) == [divmod(cell, 24) for cell in range(len(cells))]
    assert len({panel["id"] for panel in PANELS}) == len(PANELS)
