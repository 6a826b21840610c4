"""Compose reads its file, and the relay and Prometheus run as it says. Grafana does not run."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from deployed import (
    DEPLOY,
    Container,
    get,
    image,
    instructions,
    is_open,
    output,
    serving,
    shell,
    try_relay,
    until,
)
from processes import ROOT, require, running

PROMETHEUS = "http://127.0.0.1:9090"


def mounts(project: Any, name: str) -> dict[str, Path]:
    service = project["services"][name]
    bound = [it for it in service.get("volumes", []) if it["type"] == "bind"]
    files = {it["target"]: Path(it["source"]) for it in bound}
    for secret in service["secrets"]:
        files[secret["target"]] = Path(project["secrets"][secret["source"]]["file"])
    for file in files.values():
        require(file.stat().st_mode & 0o004, f"{name}'s user cannot read {file}")
    return files


def check_build_context(folder: Path) -> None:
    """Cargo refuses a manifest that names a target whose file was left out."""
    folder.mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        for path in ROOT.glob(line[1:]) if line.startswith("!") else []:
            (folder / path.name).symlink_to(path)
    manifest = f"--manifest-path={folder / 'Cargo.toml'}"
    output("cargo", "metadata", "--no-deps", "--format-version=1", manifest)


def check_grafana(project: Any) -> None:
    files = mounts(project, "grafana")
    for value in project["services"]["grafana"]["environment"].values():
        require(not value.startswith("/") or value in files, f"Grafana has no {value}")


def check_prometheus(project: Any, folder: Path) -> None:
    hosts = folder / "hosts"
    hosts.write_text(f"127.0.0.2 {' '.join(project['services'])}\n")
    files = mounts(project, "prometheus") | {"/etc/hosts": hosts}
    files["/prometheus-server"] = Path(str(shutil.which("prometheus")))
    # The flags are those of its image.
    command = ["/prometheus-server", "--config.file=/etc/prometheus/prometheus.yml"]
    command += ["--storage.tsdb.path=/prometheus", "--log.level=warn"]
    with running(*Container(command, files, writable=["/prometheus"]).sandboxed()):
        scraped = f"{PROMETHEUS}/api/v1/query?query=viewcast_build_info"
        until("a scrape", lambda: '"job":"viewcast"' in get(scraped)[1])
        require("ViewcastDown" in get(f"{PROMETHEUS}/api/v1/rules")[1], "no alerts")


def main(viewcast: Path, folder: Path) -> None:
    without_secrets = shutil.ignore_patterns("secrets")
    deploy = shutil.copytree(DEPLOY, folder / "deploy", ignore=without_secrets)
    secrets = deploy / "compose/secrets"
    shell(f"cd {folder}", "docker() { :; }", instructions("docker compose"))
    key = (secrets / "token-key").read_text()
    output(deploy / "make-secrets", secrets)
    require((secrets / "token-key").read_text() == key, "a secret was made again")
    require(not secrets.stat().st_mode & 0o077, "others can reach the secrets")

    file = deploy / "compose/compose.yaml"
    project = json.loads(
        output("docker-compose", "-f", file, "config", "--format=json")
    )
    ports = [port for it in project["services"].values() for port in it["ports"]]
    ports = [port for port in ports if port.get("host_ip") != "127.0.0.1"]
    public = [f"{port['target']}/{port['protocol']}" for port in ports]
    require(public == ["7401/tcp", "7401/udp"], f"other machines can reach {public}")
    service, relay = project["services"]["relay"], image(viewcast)
    require("mem_limit" in service, "the relay may take all of the memory")
    build = service["build"]
    require(Path(build["context"], build["dockerfile"]).is_file(), "no Dockerfile")
    check_build_context(folder / "context")

    relay.mounts |= mounts(project, "relay")
    relay.environment |= service["environment"]
    with serving(relay):
        # Not 127.0.0.1, so as to miss a port that is bound to that alone.
        for port in service["ports"]:
            is_served = is_open(port["target"], "127.0.0.2", port["protocol"])
            require(is_served, f"nothing serves {port}")
        try_relay(viewcast, secrets, "127.0.0.2")
        check_prometheus(project, folder)
    check_grafana(project)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
