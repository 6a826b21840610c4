"""Runs the relay as a deployment would, without a container engine, and tries it.

It takes real ports, so the caller must have a network namespace of its own.
"""

import errno
import json
import shlex
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from processes import DEADLINE_SECONDS, ROOT, CheckError, code_blocks, require, running

DEPLOY = ROOT / "deploy"
CONTROL, CLIENTS, ADMIN = 7400, 7401, 7402
HOST_NAME = "relay.test"


def output(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, check=False, timeout=300
    )
    require(done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def shell(*lines: str) -> str:
    return output("bash", "-euo", "pipefail", "-c", "\n".join(lines))


def instructions(word: str) -> str:
    """The one block of commands in docs/deploying.md that has this word."""
    [block] = [it for it in code_blocks("docs/deploying.md", "sh") if word in it]
    return block


def until(what: str, condition: Callable[[], object]) -> None:
    """A server that is not up yet counts as no."""
    deadline = time.monotonic() + 2 * DEADLINE_SECONDS
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except OSError:
            pass
        time.sleep(0.1)
    raise CheckError(f"timed out waiting for {what}")


def get(url: str, credential: str = "", ca: Path | None = None) -> tuple[int, str]:
    headers = {"Authorization": f"Bearer {credential}"} if credential else {}
    context = ssl.create_default_context(cafile=ca) if ca else None
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    try:
        request = urllib.request.Request(url, headers=headers)
        with opener.open(request, timeout=DEADLINE_SECONDS) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """A self-signed one for this machine, and its key."""
    certificate, key = folder / "tls.crt", folder / "tls.key"
    names = f"DNS:localhost,DNS:{HOST_NAME},IP:127.0.0.1,IP:127.0.0.2"
    output(
        *["openssl", "req", "-x509", "-nodes", "-days", "30", "-subj", "/CN=localhost"],
        *["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
        *["-addext", f"subjectAltName={names}"],
        *["-addext", "basicConstraints=critical,CA:FALSE"],
        *["-out", str(certificate), "-keyout", str(key)],
    )
    return certificate, key


@dataclass
class Container:
    """A process that is not root, and sees only the system's libraries and its mounts."""

    command: list[str]
    mounts: dict[str, Path]
    environment: dict[str, str] = field(default_factory=dict)
    user: str = "65532"
    writable: list[str] = field(default_factory=list)

    def sandboxed(self) -> list[str]:
        words = ["bwrap", "--die-with-parent", "--unshare-user", "--uid", self.user]
        words += ["--clearenv", "--proc", "/proc", "--dev", "/dev"]
        for libraries in ["/lib", "/lib64", "/usr/lib"]:
            words += ["--ro-bind-try", libraries, libraries]
        for inside, outside in self.mounts.items():
            words += ["--ro-bind", str(outside), inside]
        for name, value in self.environment.items():
            words += ["--setenv", name, value]
        for folder in self.writable:
            words += ["--tmpfs", folder]
        return [*words, "--remount-ro", "/", *self.command]


def image(viewcast: Path, arguments: list[str] | None = None) -> Container:
    """What the Dockerfile's last stage runs, with the relay that was built here."""
    stage = (DEPLOY / "Dockerfile").read_text().split("\nFROM ")[-1]
    lines = dict(line.split(" ", 1) for line in stage.splitlines() if " " in line)
    installed = stage.split("COPY --from=build ")[1].split()[1]
    return Container(
        json.loads(lines["ENTRYPOINT"]) + (arguments or json.loads(lines["CMD"])),
        {installed: viewcast},
        dict(pair.split("=", 1) for pair in shlex.split(lines["ENV"])),
        lines["USER"].split(":")[0],
    )


def effective_configuration(relay: Container) -> Any:
    """The relay only warns of a variable that it does not know. Here that is a fault."""
    done = subprocess.run(
        [*relay.sandboxed(), "--check"], capture_output=True, text=True, check=False
    )
    is_clean = done.returncode == 0 and "VIEWCAST_" not in done.stderr
    require(is_clean, f"the relay refuses its configuration:\n{done.stderr}")
    return json.loads(done.stdout)


def is_open(port: int, host: str = "127.0.0.1", protocol: str = "tcp") -> bool:
    if protocol.lower() == "tcp":
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.bind((host, port))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
        return False


@contextmanager
def serving(relay: Container) -> Iterator[None]:
    effective_configuration(relay)
    with running(*relay.sandboxed()) as process:
        process.expect("^listening ")
        yield
    until("the relay to end", lambda: not is_open(ADMIN))


def try_relay(viewcast: Path, secrets: Path, host: str, ca: Path | None = None) -> None:
    """Each credential opens what it should and no more, and a world reaches its clients."""
    admin = f"{'https' if ca else 'http'}://{host}:{ADMIN}"
    for path, name, expected in [
        ("/metrics", None, 401),
        ("/metrics", "metrics-credential", 200),
        ("/v1/worlds", "metrics-credential", 403),
        ("/v1/worlds", "control-credential", 401),
        ("/v1/worlds", "admin-credential", 200),
    ]:
        credential = (secrets / name).read_text() if name else ""
        status, _ = get(admin + path, credential, ca)
        require(status == expected, f"{path} with {name} gave {status}")
    play(viewcast, secrets, host, host, ca)


def play(
    viewcast: Path, secrets: Path, control: str, clients: str, ca: Path | None = None
) -> None:
    """Publishes a world to one host, and checks what clients get from the other."""
    report = output(
        viewcast,
        *["load", "--workload=town", "--viewers=2", "--seconds=1", "--json"],
        *[f"--control={control}:{CONTROL}", f"--clients={clients}:{CLIENTS}"],
        f"--control-credential-file={secrets / 'control-credential'}",
        *([f"--ca-file={ca}"] if ca else []),
    )
    require(json.loads(report)["frames_checked"] > 0, f"no frame came: {report}")
