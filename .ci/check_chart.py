"""A real API server takes the chart, and the relay runs as the pod that it then holds."""

import base64
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from deployed import (
    DEPLOY,
    effective_configuration,
    get,
    image,
    is_open,
    make_certificate,
    output,
    serving,
    try_relay,
)
from kubernetes_api import api_server, create, define_service_monitor, find
from processes import CheckError, require

# Not 127.0.0.1, so as to miss a port that is bound to that alone.
POD_ADDRESS = "127.0.0.2"
EVERY_OPTION = {
    "image": {"tag": "1", "pullSecrets": [{"name": "registry"}]},
    "config": {
        "limits": {"message_bytes": "8MiB", "world": {"entities": 2_000_000}},
        "timeouts": {"shutdown": "9s"},
    },
    "existingSecret": "mine",
    "tls": {"secretName": "certificate"},
    "clientService": {"type": "LoadBalancer", "port": 443, "annotations": {"a": "b"}},
    "disruptionBudget": {"maxUnavailable": 0},
    "serviceMonitor": {
        "enabled": True,
        "labels": {"release": "monitoring"},
        "tlsConfig": {"serverName": "localhost"},
    },
    "podAnnotations": {"a": "b"},
    "podLabels": {"a": "b"},
    "priorityClassName": "system-cluster-critical",
    "nodeSelector": {"pool": "games"},
    "tolerations": [{"operator": "Exists"}],
}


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

    def install(self, values: Any) -> None:
        chart = [self.name, str(DEPLOY / "helm/viewcast"), self.scope, "--values=-"]
        chart.append("--set=image.repository=example.test/viewcast")
        manifests = output("helm", "template", *chart, stdin=json.dumps(values))
        strictly = ["--dry-run=server", "--validate=strict", self.scope]
        output("kubectl", "apply", "-f-", *strictly, stdin=manifests)
        output("helm", "upgrade", "--install", *chart, stdin=json.dumps(values))
        [deployment] = find("deployments", self.scope)
        self.pod = deployment["spec"]["template"]
        [self.container] = self.pod["spec"]["containers"]
        metadata = self.pod["metadata"] | {"name": "relay"}
        create(
            self.pod | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata},
            *strictly,
        )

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

    def run(self, viewcast: Path, secret: str, ca: Path | None = None) -> Any:
        """Returns the relay's effective configuration."""
        relay = image(viewcast, self.container["args"])
        volumes = {it["name"]: it["secret"] for it in self.pod["spec"]["volumes"]}
        for mount in self.container["volumeMounts"]:
            name = volumes[mount["name"]]["secretName"]
            relay.mounts[mount["mountPath"]] = self.secret(name)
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


def require_refusal(word: str, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except CheckError as error:
        require(word in str(error), str(error))
    else:
        raise CheckError(f"nothing was refused with {word!r}")


def check_defaults(viewcast: Path, folder: Path) -> None:
    release = Release("viewcast", folder)
    release.install({})
    release.run(viewcast, "viewcast")

    key = (release.secret("viewcast") / "token-key").read_text()
    release.install({"config": {"limits": {"wolrds": 1}}})
    kept = (release.secret("viewcast") / "token-key").read_text()
    require(kept == key, "an upgrade changed the token key")
    require_refusal("wolrds", lambda: release.run(viewcast, "viewcast"))
    exposed = {"config": {"admin_credential": "it would be an argument"}}
    require_refusal("existingSecret", lambda: release.install(exposed))


def check_every_option(viewcast: Path, folder: Path) -> None:
    release = Release("eu", folder)
    certificate, key = make_certificate(folder)
    output(DEPLOY / "make-secrets", folder / "mine")
    new_secret = ["kubectl", "create", "secret", release.scope]
    output(*new_secret, "generic", "mine", f"--from-file={folder / 'mine'}")
    output(*new_secret, "tls", "certificate", f"--cert={certificate}", f"--key={key}")
    release.install(EVERY_OPTION)
    require(find("servicemonitors", release.scope), "there is no ServiceMonitor")
    limits = release.run(viewcast, "mine", certificate)["limits"]
    got = (limits["message_bytes"], limits["world"]["entities"])
    require(got == (8 << 20, 2_000_000), f"the limits arrived as {got}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, api_server(Path(temporary, "k8s")):
        define_service_monitor()
        check_defaults(Path(sys.argv[1]), Path(temporary))
        check_every_option(Path(sys.argv[1]), Path(temporary))
