"""A real Prometheus scrapes the demo, and answers each query of the dashboard and the alerts."""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from deployed import ADMIN, DEPLOY, get, make_certificate, output, until
from processes import ANY_PORT, require, running

PROMETHEUS = "127.0.0.1:9090"
MONITORING = DEPLOY / "monitoring"
GRAFANA_VARIABLES = {"$instance": ".*", "$__rate_interval": "5m"}
KEYWORDS = {"and", "or", "unless", "bool", "offset"}
LABEL_LIST = r"\b(?:by|without|on|ignoring)\s*\(([^)]*)\)"


def api(path: str, **parameters: str) -> Any:
    _, body = get(f"http://{PROMETHEUS}/api/v1/{path}?{urlencode(parameters)}")
    answer = json.loads(body) if body.startswith("{") else {"error": body}
    require("data" in answer, f"{parameters}: {answer.get('error')}")
    return answer["data"]


def query(expression: str) -> list[dict[str, str]]:
    """The labels of each series in the answer."""
    return [each["metric"] for each in api("query", query=expression)["result"]]


def check_names(expression: str) -> None:
    """An alert that names nothing real is valid, and never fires."""
    bare = re.sub(LABEL_LIST + r"|\[\w+\]", "", expression)
    labels: set[str] = set()
    for name, matchers in re.findall(r"\b([a-z_]\w*)\b(?!\s*\()(\{[^}]*\})?", bare):
        if name in KEYWORDS:
            continue
        series = query(name + matchers)
        require(series, f"there is no {name}{matchers}")
        labels.update(*series)
        for label, choices in re.findall(r'(\w+)=~"([\w|]+)"', matchers):
            unknown = set(choices.split("|")) - {each[label] for each in series}
            require(not unknown, f"{name} has no {label} of {unknown}")
    named = set(re.findall(r"\w+", " ".join(re.findall(LABEL_LIST, expression))))
    require(labels and named <= labels, f"{expression} has no {named - labels}")


def check_dashboard() -> None:
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    targets = [it for panel in dashboard["panels"] for it in panel.get("targets", [])]
    for target in targets:
        expression = target["expr"]
        for variable, value in GRAFANA_VARIABLES.items():
            expression = expression.replace(variable, value)
        check_names(expression)
        series = query(expression)
        require(series, f"{expression} draws nothing")
        for label in re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]):
            require(label in series[0], f"{expression} has no {label} for its legend")
    for variable in dashboard["templating"]["list"]:
        if match := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
            check_names(f"count by ({match[2]}) ({match[1]})")
    print(f"{len(targets)} dashboard queries have answers")


def check_alerts() -> None:
    rules = [rule for group in api("rules")["groups"] for rule in group["rules"]]
    tests = (MONITORING / "alerts.test.yml").read_text()
    manual = (DEPLOY.parent / "docs/deploying.md").read_text()
    require(rules, "Prometheus loaded no alert")
    for rule in rules:
        name = rule["name"]
        check_names(rule["query"])
        query(rule["query"])
        require(f"- alertname: {name}\n" in tests, f"{name} has no test")
        require(f"`{name}`" in manual, f"{name} is not in docs/deploying.md")
    print(f"{len(rules)} alerts name series that exist")


def main(viewcast: Path, folder: Path) -> None:
    # Only a relay with TLS says when its certificate expires.
    certificate, key = make_certificate(folder)
    second = ["--control", ANY_PORT, "--clients", ANY_PORT, "--admin", "127.0.0.1:7412"]
    second += [f"--tls-cert-file={certificate}", f"--tls-key-file={key}"]
    targets = [f"127.0.0.1:{ADMIN}", "127.0.0.1:7412"]
    job = {"job_name": "viewcast", "static_configs": [{"targets": targets}]}
    settings = {
        "global": {"scrape_interval": "2s"},
        "rule_files": [str(MONITORING / "alerts.yml")],
        "scrape_configs": [job],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    with (
        running(viewcast, "demo", "--viewers=2"),
        running(viewcast, "serve", *second, "--tls-ports=clients"),
        running(
            *["prometheus", "--log.level=warn", f"--web.listen-address={PROMETHEUS}"],
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
        ),
    ):
        until("Prometheus", lambda: get(f"http://{PROMETHEUS}/-/ready")[0] == 200)
        until("two scrapes", lambda: len(query("rate(viewcast_ticks_total[5m])")) == 2)
        until("frames", lambda: query("rate(viewcast_frames_total[5m]) > 0"))
        for target in targets:
            _, scrape = get(f"http://{target}/metrics")
            output("promtool", "check", "metrics", stdin=scrape)
        check_dashboard()
        check_alerts()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
