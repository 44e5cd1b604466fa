"""Reads the alerts and the dashboard's queries, and puts them to a running Prometheus."""

import json
import re
import time

import httpx2
import yaml

from tests.deploy.dockerfile import ROOT
from tests.service.processes import eventually

RULE_FILE = ROOT / "deploy/prometheus/alerts.yml"
RULES = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULE_FILE.read_text())["groups"]
    for rule in group["rules"]
}
PANELS = json.loads((ROOT / "deploy/grafana/dashboards/unbunch.json").read_text())["panels"]
QUERIES = {
    f"{panel['title']}: {target['legendFormat']}": target["expr"]
    for panel in PANELS
    for target in panel["targets"]
}


def selectors(expression):
    """The service's metrics that it names, each with its label matchers."""
    return set(re.findall(r"(?:unbunch|process)_\w+(?:\{.*?\})?", expression, re.DOTALL))


class Prometheus(httpx2.Client):
    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False)

    def series(self, expression):
        """Over the whole test, where Grafana would fill in its own ranges."""
        filled = expression.replace("$__rate_interval", "10m").replace("$__range", "10m")
        answer = self.get("/api/v1/query", params={"query": filled})
        assert answer.status_code == 200, answer.text
        return answer.json()["data"]["result"]

    def values(self, expression):
        return [float(series["value"][1]) for series in self.series(expression)]

    def alerts_with_cause(self):
        """Those that would fire in time. SlowAnswers is left out: it would time this machine."""
        names = sorted(set(RULES) - {"SlowAnswers"})
        return [name for name in names if self.series(RULES[name]["expr"])]

    def await_scrape(self, targets):
        eventually(lambda: self.get("/-/ready").is_success, "Prometheus")
        scraped = f"up == 1 and timestamp(up) > {time.time()}"
        eventually(lambda: len(self.series(scraped)) == targets, "a scrape")
