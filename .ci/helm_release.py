"""A release of the chart on a real API server, and the relay as the pod that it holds."""

import base64
import json
from pathlib import Path
from typing import Any

from deployed import (
    DEPLOY,
    Container,
    effective_configuration,
    get,
    image,
    is_open,
    output,
    serving,
    try_relay,
)
from kubernetes_api import create, find
from processes import require

# Not 127.0.0.1, so as to miss a port that is bound to that alone.
POD_ADDRESS = "127.0.0.2"


def selects(selector: dict[str, str], metadata: Any) -> bool:
    return bool(selector) and selector.items() <= metadata["labels"].items()


class Release:
    """Alone in a namespace that admits only restricted pods."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder, self.scope = name, folder / name, f"--namespace={name}"
        output("kubectl", "create", "namespace", name)
        restricted = "pod-security.kubernetes.io/enforce=restricted"
        output("kubectl", "label", "namespace", name, restricted)
        output("kubectl", "create", "serviceaccount", "default", self.scope)

    def install(self, values: Any, *flags: str) -> None:
        chart = [self.name, str(DEPLOY / "helm/viewcast"), self.scope, "--values=-"]
        chart.append("--set=image.repository=example.test/viewcast")
        manifests = output("helm", "template", *chart, stdin=json.dumps(values))
        strictly = ["--dry-run=server", "--validate=strict", self.scope]
        output("kubectl", "apply", "-f-", *strictly, stdin=manifests)
        output("helm", "upgrade", "--install", *chart, *flags, stdin=json.dumps(values))
        [deployment] = find("deployments", self.scope)
        self.deployment = deployment["spec"]
        self.pod = self.deployment["template"]
        [self.container] = self.pod["spec"]["containers"]
        metadata = self.pod["metadata"] | {"name": "relay"}
        create(
            self.pod | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata},
            *strictly,
        )

    def add_secret(self, *arguments: str) -> None:
        output("kubectl", "create", "secret", self.scope, *arguments)

    def secret(self, name: str) -> Path:
        """As the kubelet would mount it."""
        [secret] = find("secrets", self.scope, f"--field-selector=metadata.name={name}")
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        for key, value in secret["data"].items():
            (self.folder / name / key).write_bytes(base64.b64decode(value))
        return self.folder / name

    def port(self, name: str) -> int:
        [port] = [it for it in self.container["ports"] if it["name"] == name]
        return int(port["containerPort"])

    def relay(self, viewcast: Path, address: str = "0.0.0.0") -> Container:
        """Pods that share the check's network each need an address of their own."""
        arguments = [it.replace("0.0.0.0", address) for it in self.container["args"]]
        relay = image(viewcast, arguments)
        volumes = {it["name"]: it["secret"] for it in self.pod["spec"]["volumes"]}
        for mount in self.container["volumeMounts"]:
            name = volumes[mount["name"]]["secretName"]
            relay.mounts[mount["mountPath"]] = self.secret(name)
        return relay

    def run(self, viewcast: Path, secret: str, ca: Path | None = None) -> Any:
        """Returns the relay's effective configuration."""
        relay = self.relay(viewcast)
        with serving(relay):
            for kind in ["readinessProbe", "livenessProbe"]:
                probe = self.container[kind]["httpGet"]
                url = f"{probe['scheme']}://{POD_ADDRESS}:{self.port(probe['port'])}"
                require(get(url + probe["path"], ca=ca)[0] == 200, f"{kind} fails")
            self.check_routes()
            for monitor in find("servicemonitors", self.scope):
                self.scrape(monitor["spec"], ca)
            try_relay(viewcast, self.secret(secret), POD_ADDRESS, ca)
        return effective_configuration(relay)

    def check_routes(self) -> None:
        [budget] = find("poddisruptionbudgets", self.scope)
        covered = selects(
            budget["spec"]["selector"]["matchLabels"], self.pod["metadata"]
        )
        require(covered, "the disruption budget misses the pod")
        for service in (it["spec"] for it in find("services", self.scope)):
            require(
                selects(service["selector"], self.pod["metadata"]), "no pod selected"
            )
            for port in service["ports"]:
                name = port["targetPort"]
                is_served = is_open(self.port(name), POD_ADDRESS, port["protocol"])
                require(is_served, f"{name} is not served")
                is_inside = service["type"] == "ClusterIP"
                require(is_inside or name.startswith("clients"), f"{name} is exposed")

    def scrape(self, monitor: Any, ca: Path | None) -> None:
        """As the Prometheus Operator would."""
        selector, [endpoint] = monitor["selector"]["matchLabels"], monitor["endpoints"]
        services = find("services", self.scope)
        [service] = [it for it in services if selects(selector, it["metadata"])]
        job = service["metadata"]["labels"][monitor["jobLabel"]]
        require(job == "viewcast", f"the alerts would miss the job {job}")
        [port] = [
            it for it in service["spec"]["ports"] if it["name"] == endpoint["port"]
        ]
        source = endpoint["authorization"]["credentials"]
        credential = (self.secret(source["name"]) / source["key"]).read_text()
        url = f"{endpoint['scheme']}://{POD_ADDRESS}:{self.port(port['targetPort'])}"
        require(
            get(f"{url}/metrics", credential, ca)[0] == 200, "the scrape is refused"
        )
