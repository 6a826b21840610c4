"""A real Kubernetes API server with etcd, and nothing that would run a pod."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deployed import get, make_certificate, output, until
from processes import running

SERVER = "https://127.0.0.1:6443"


@contextmanager
def api_server(folder: Path) -> Iterator[None]:
    """Points kubectl and Helm at it, and at no other cluster."""
    folder.mkdir()
    certificate, key = make_certificate(folder)
    token = secrets.token_hex()
    (folder / "tokens").write_text(f"{token},check,check,system:masters\n")
    os.environ |= {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
    for setting in [
        [
            "set-cluster",
            "c",
            f"--server={SERVER}",
            f"--certificate-authority={certificate}",
        ],
        ["set-credentials", "c", f"--token={token}"],
        ["set-context", "c", "--cluster=c", "--user=c"],
        ["use-context", "c"],
    ]:
        output("kubectl", "config", *setting)
    # Both log a great deal.
    logged = ["sh", "-c", f'exec "$@" >>{folder / "log"} 2>&1', "sh"]
    with (
        running(*logged, "etcd", f"--data-dir={folder / 'etcd'}"),
        running(
            *[*logged, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379"],
            *["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"],
            *[
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.0.0.0/24",
            ],
            *[f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"],
            f"--token-auth-file={folder / 'tokens'}",
            f"--service-account-issuer={SERVER}",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
        ),
    ):
        try:
            until(
                "Kubernetes",
                lambda: get(f"{SERVER}/readyz", token, certificate)[0] == 200,
            )
        except Exception:
            print((folder / "log").read_text()[-4000:])
            raise
        yield


def create(manifest: Any, *flags: str) -> None:
    output("kubectl", "create", "-f-", *flags, stdin=json.dumps(manifest))


def find(kind: str, *flags: str) -> list[Any]:
    return list(json.loads(output("kubectl", "get", kind, "-ojson", *flags))["items"])


def define_service_monitor() -> None:
    """The Prometheus Operator's kind, but without its schema."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    name = "servicemonitors.monitoring.coreos.com"
    create(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
                "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
            },
        }
    )
    discovery = ["kubectl", "api-resources", "-oname"]
    until("the new kind", lambda: name in output(*discovery))
