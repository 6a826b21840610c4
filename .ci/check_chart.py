"""A real API server takes the chart, and the relay runs as the pod that it then holds."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from client_ports import check_client_ports
from deployed import (
    DEPLOY,
    effective_configuration,
    instructions,
    is_open,
    make_certificate,
    output,
    play,
    serving,
    shell,
    until,
)
from helm_release import POD_ADDRESS, Release, selects
from kubernetes_api import api_server, define_service_monitor, find
from processes import CheckError, require, running

NATS_PORT = 4222
NATS = {"url": f"tls://127.0.0.1:{NATS_PORT}"}
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
EVERY_OPTION = {
    "image": {"tag": "1", "pullSecrets": [{"name": "registry"}]},
    "config": {
        "limits": {"message_bytes": "8MiB", "world": {"entities": 2_000_000}},
        "timeouts": {"shutdown": "9s"},
    },
    "existingSecret": "mine",
    "tls": {"certSecret": "certificate"},
    "clientService": {
        "type": "LoadBalancer",
        "port": 443,
        "sessionAffinity": "ClientIP",
        "externalTrafficPolicy": "Local",
        "annotations": {"a": "b", SYNC_OPTIONS: "Prune=false"},
    },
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
REFUSED = [
    ("existingSecret", {"config": {"admin_credential": "it would be an argument"}}),
    ("nats.credentialSecret", {"config": {"nats_credential": "so would this"}}),
    ("nats.credentialSecret", {"nats": {"url": "nats://and:this@nats:4222"}}),
    ("set nats.url", {"config": {"nats": NATS["url"]}}),
    ("set tls.certSecret", {"config": {"tls": {"ports": ["clients"]}}}),
    ("set listenAddress", {"config": {"clients": "0.0.0.0:443"}}),
    ("replicas over 1 needs nats.url", {"replicas": 2}),
    ("autoscaler.enabled needs nats.url", {"autoscaler": {"enabled": True}}),
    ("needs nats.url", {"nats": {"caSecret": "ca"}}),
    (
        "resources.requests.cpu",
        {"nats": NATS, "autoscaler": {"enabled": True}, "resources": None},
    ),
]


def require_refusal(word: str, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except CheckError as error:
        require(word in str(error), str(error))
    else:
        raise CheckError(f"nothing was refused with {word!r}")


def check_manual(_: Path, folder: Path) -> None:
    (folder / "deploy").symlink_to(DEPLOY)
    (folder / "viewcast.creds").write_text("relay:password")
    for word, replicas in ("REGISTRY/viewcast\n", 1), ("nats-login", 3):
        shell(f"cd {folder}", instructions(word))
        [deployment] = find("deployments")
        require(deployment["spec"]["replicas"] == replicas, "the wrong replicas")
        output("kubectl", "rollout", "restart", "deployment/viewcast")
        output("helm", "uninstall", "viewcast")


def check_defaults(viewcast: Path, folder: Path) -> None:
    release = Release("viewcast", folder)
    release.install({})
    release.run(viewcast, "viewcast")
    limits = release.container["resources"]["limits"]
    require("memory" in limits, "the relay would size itself for the whole node")
    lingers = (
        "lifecycle" in release.container or "minReadySeconds" in release.deployment
    )
    require(not lingers, "an upgrade would leave two lone relays behind one Service")

    key = (release.secret("viewcast") / "token-key").read_text()
    release.install({"config": {"limits": {"wolrds": 1}}})
    kept = (release.secret("viewcast") / "token-key").read_text()
    require(kept == key, "an upgrade changed the token key")
    require_refusal("wolrds", lambda: release.run(viewcast, "viewcast"))
    for message, values in REFUSED:
        require_refusal(message, partial(release.install, values))


def check_every_option(viewcast: Path, folder: Path) -> None:
    release = Release("eu", folder)
    certificate, key = make_certificate(folder)
    output(DEPLOY / "make-secrets", folder / "mine")
    release.add_secret("generic", "mine", f"--from-file={folder / 'mine'}")
    release.add_secret("tls", "certificate", f"--cert={certificate}", f"--key={key}")
    release.install(EVERY_OPTION)
    require(find("servicemonitors", release.scope), "there is no ServiceMonitor")
    selector = "--selector=app.kubernetes.io/component=clients"
    [clients] = find("services", release.scope, selector)
    options = clients["metadata"]["annotations"][SYNC_OPTIONS]
    require(options == "ServerSideApply=true,Prune=false", f"Argo CD is told {options}")
    limits = release.run(viewcast, "mine", certificate)["limits"]
    got = (limits["message_bytes"], limits["world"]["entities"])
    require(got == (8 << 20, 2_000_000), f"the limits arrived as {got}")


@contextmanager
def strict_nats(release: Release) -> Iterator[dict[str, str]]:
    """It wants TLS, a client certificate and a password. Gives the values that have them."""
    server, client = release.folder / "server", release.folder / "client"
    for folder in server, client:
        folder.mkdir(parents=True)
    certificate, key = make_certificate(server)
    client_certificate, client_key = make_certificate(client)
    release.add_secret("generic", "login", "--from-literal=credential=relay:password")
    release.add_secret("generic", "ca", f"--from-file=ca.crt={certificate}")
    release.add_secret(
        "tls", "client", f"--cert={client_certificate}", f"--key={client_key}"
    )
    with running(
        *["nats-server", "--addr=127.0.0.1", f"--port={NATS_PORT}"],
        *["--jetstream", f"--store_dir={server}", f"--log={server / 'log'}"],
        *["--user=relay", "--pass=password"],
        *["--tlsverify", f"--tlscacert={client_certificate}"],
        *[f"--tlscert={certificate}", f"--tlskey={key}"],
    ):
        until("NATS", lambda: is_open(NATS_PORT))
        yield NATS | {
            "credentialSecret": "login",
            "caSecret": "ca",
            "certSecret": "client",
        }


def check_cluster(viewcast: Path, folder: Path) -> None:
    release, other_pod = Release("us", folder), "127.0.0.3"
    with strict_nats(release) as nats:
        release.install({"replicas": 3, "nats": nats})
        name = release.run(viewcast, "us-viewcast")["cluster"]["name"]
        require(name == "us_us", f"another release might share the name {name}")
        with (
            serving(release.relay(viewcast, POD_ADDRESS)),
            serving(release.relay(viewcast, other_pod)),
        ):
            play(viewcast, release.secret("us-viewcast"), POD_ADDRESS, other_pod)
    require(release.deployment["replicas"] == 3, "the replicas did not arrive")
    [spread] = release.pod["spec"]["topologySpreadConstraints"]
    is_spread = selects(spread["labelSelector"]["matchLabels"], release.pod["metadata"])
    require(is_spread, "the spread misses the pods")
    delay = release.container["lifecycle"]["preStop"]["sleep"]["seconds"]
    left = release.pod["spec"]["terminationGracePeriodSeconds"] - delay
    require(left == 15, f"the delay leaves the relay {left} s to stop in")


def check_autoscaler(viewcast: Path, folder: Path) -> None:
    # Twice this is too long for a cluster's name.
    release = Release("asia" * 10, folder)
    target = {"type": "AverageValue", "averageValue": "1k"}
    pods = {"metric": {"name": "viewcast_connections"}, "target": target}
    autoscaler = {"enabled": True, "metrics": [{"type": "Pods", "pods": pods}]}
    values = {"nats": NATS, "autoscaler": autoscaler}
    release.install(values)
    effective_configuration(release.relay(viewcast))
    [scaler] = (it["spec"] for it in find("horizontalpodautoscalers", release.scope))
    measured = scaler["metrics"][0]["containerResource"]["container"]
    require(measured == release.container["name"], f"no container is named {measured}")
    [step] = scaler["behavior"]["scaleDown"]["policies"]
    require((step["type"], step["value"]) == ("Pods", 1), f"it scales down by {step}")

    # As the autoscaler would.
    scaled = "{kind}/{name}".format(**scaler["scaleTargetRef"])
    output("kubectl", "scale", scaled, "--replicas=7", release.scope)
    release.install(
        values | {"config": {"cluster": {"name": "mine", "lease_replicas": 3}}}
    )
    require(release.deployment["replicas"] == 7, "an upgrade undid the scaling")
    cluster = effective_configuration(release.relay(viewcast))["cluster"]
    got = (cluster["name"], cluster["lease_replicas"])
    require(got == ("mine", 3), f"the cluster's settings arrived as {got}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, api_server(Path(temporary, "k8s")):
        define_service_monitor()
        for check in (
            check_manual,
            check_defaults,
            check_every_option,
            check_cluster,
            check_autoscaler,
            check_client_ports,
        ):
            check(Path(sys.argv[1]), Path(temporary))
