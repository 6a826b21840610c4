"""Changes the client Service's ports in each way that the chart is deployed.

A client-side patch merges a Service's ports by number alone, and TCP and UDP share one here.
"""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from deployed import CLIENTS, DEPLOY, output, shell
from kubernetes_api import find
from processes import ROOT, CheckError, require

CHART = DEPLOY / "helm/viewcast"
BOTH = ("TCP", "UDP")
TARGETS: dict[str, list[str | int]] = {
    "TCP": ["clients", CLIENTS],
    "UDP": ["clients-udp"],
}


class ClientService:
    """That of one release, in a namespace of its own."""

    def __init__(self, namespace: str) -> None:
        self.scope = f"--namespace={namespace}"
        self.addresses: dict[str, object] = {}
        output("kubectl", "create", "namespace", namespace)

    def release(self, chart: Path, port: int, udp: bool) -> list[str]:
        values = "image.repository=example.test/viewcast,existingSecret=mine"
        service = json.dumps({"type": "LoadBalancer", "port": port, "udp": udp})
        values_flags = [f"--set={values}", f"--set-json=clientService={service}"]
        return ["viewcast", str(chart), self.scope, *values_flags]

    def upgrade(
        self, helm: str, port: int, *flags: str, udp: bool = True, chart: Path = CHART
    ) -> None:
        output(helm, "upgrade", "--install", *self.release(chart, port, udp), *flags)

    def upgrade_as_told(self, helm: str, port: int) -> None:
        """The chart must refuse, change nothing, and name a command that lets it go on."""
        before = self.read()
        try:
            self.upgrade(helm, port)
        except CheckError as error:
            told = re.search(r"^  (kubectl .*)", str(error), re.MULTILINE)
            if not told:
                raise
        else:
            raise CheckError(f"{helm} went on, and left {self.read()['spec']['ports']}")
        require(self.read() == before, "a refused upgrade changed the Service")
        shell(told[1])
        self.upgrade(helm, port)

    def apply(
        self, port: int, *flags: str, udp: bool = True, chart: Path = CHART
    ) -> None:
        manifests = output("helm", "template", *self.release(chart, port, udp))
        output("kubectl", "apply", "-f-", self.scope, *flags, stdin=manifests)

    def read(self) -> Any:
        selector = "--selector=app.kubernetes.io/component=clients"
        [service] = find("services", self.scope, selector)
        return service

    def expect(self, port: int, *protocols: str) -> None:
        """A load balancer lasts as long as its Service does, and sends to its node ports."""
        service = self.read()
        ports = service["spec"]["ports"]
        got = [(it["port"], it["protocol"]) for it in ports]
        is_served = all(it["targetPort"] in TARGETS[it["protocol"]] for it in ports)
        is_right = is_served and got == [(port, it) for it in protocols]
        require(is_right, f"{self.scope}: wanted {protocols} on {port}, got {ports}")
        addresses = {"uid": service["metadata"]["uid"]}
        addresses |= {it["protocol"]: it["nodePort"] for it in ports}
        moved = [k for k, v in addresses.items() if self.addresses.get(k, v) != v]
        require(not moved, f"{self.scope}: {moved} changed")
        self.addresses = addresses


def check_helm_3(service: ClientService, released: Path) -> None:
    service.upgrade("helm3", 7401, chart=released)
    service.expect(7401, *BOTH)
    service.upgrade("helm3", 7401)
    service.expect(7401, *BOTH)
    service.upgrade_as_told("helm3", 443)
    service.expect(443, *BOTH)
    service.upgrade("helm3", 443, udp=False)
    service.expect(443, "TCP")
    service.upgrade("helm3", 8443, udp=False)
    service.expect(8443, "TCP")
    service.upgrade_as_told("helm3", 8443)
    service.expect(8443, *BOTH)
    # A rollback renders no template, so nothing can refuse it.
    output("helm3", "rollback", "viewcast", "3", service.scope)
    service.expect(443, "TCP")


def check_repair(service: ClientService, released: Path) -> None:
    """The last release's chart has already lost the TCP port."""
    service.upgrade("helm3", 7401, chart=released)
    service.upgrade("helm3", 443, chart=released)
    [left] = service.read()["spec"]["ports"]
    require(left["protocol"] == "UDP", "this Helm does not have the fault")
    service.upgrade_as_told("helm3", 443)
    service.expect(443, *BOTH)


def check_helm_4_after_3(service: ClientService, released: Path) -> None:
    service.upgrade("helm3", 7401, chart=released)
    service.expect(7401, *BOTH)
    service.upgrade_as_told("helm", 443)
    service.expect(443, *BOTH)
    service.upgrade("helm", 443, "--server-side=true")
    service.upgrade("helm", 8443)
    service.expect(8443, *BOTH)


def check_helm_4(service: ClientService, released: Path) -> None:
    service.upgrade("helm", 7401, udp=False, chart=released)
    service.expect(7401, "TCP")
    service.upgrade("helm", 7401)
    service.expect(7401, *BOTH)
    service.upgrade("helm", 443)
    service.expect(443, *BOTH)
    service.upgrade_as_told("helm3", 8443)
    service.expect(8443, *BOTH)


def check_kubectl(service: ClientService, released: Path) -> None:
    service.apply(7401, chart=released)
    service.apply(7401)
    service.expect(7401, *BOTH)
    service.apply(443)
    service.expect(443, "TCP")
    service.addresses.pop("TCP")  # This one patch gives it another node port.
    service.apply(443, udp=False)
    service.expect(443, "TCP")
    service.apply(443)
    service.expect(443, "TCP")
    service.apply(443, "--server-side")
    service.expect(443, *BOTH)
    service.apply(8443, "--server-side")
    service.expect(8443, *BOTH)


def check_client_ports(_: Path, folder: Path) -> None:
    archive = f"git -C {ROOT} archive {os.environ['LAST_RELEASE']}:deploy/helm/viewcast"
    released = folder / "released"
    released.mkdir()
    shell(f"{archive} | tar -xC {released}")
    checks: list[Callable[[ClientService, Path], None]] = [
        check_helm_3,
        check_repair,
        check_helm_4_after_3,
        check_helm_4,
        check_kubectl,
    ]
    for check in checks:
        check(ClientService(check.__name__.replace("_", "-")), released)
