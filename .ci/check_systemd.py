"""systemd's own tools accept the unit, and its command serves. systemd itself does not run."""

import configparser
import re
import shlex
import sys
import tempfile
from pathlib import Path

from deployed import (
    ADMIN,
    CLIENTS,
    CONTROL,
    DEPLOY,
    Container,
    instructions,
    is_open,
    output,
    serving,
    shell,
    try_relay,
    until,
)
from processes import require, running

UNIT = DEPLOY / "systemd/viewcast.service"
INSTALLED = "/usr/local/bin/viewcast"
# In tenths, on systemd's scale from 0 (confined) to 10.
MOST_EXPOSURE = 20
NATS_PORT = 4222


def install(viewcast: Path, root: Path) -> None:
    """Follows the manual under another root, without what needs users or systemd."""
    for folder in "target/release", "usr/local/bin", "etc/systemd/system":
        (root / folder).mkdir(parents=True)
    (root / "target/release/viewcast").symlink_to(viewcast)
    (root / "deploy").symlink_to(DEPLOY)
    skipped = [f"{name}() {{ :; }}" for name in ("useradd", "chgrp", "systemctl")]
    commands = re.sub(r" /(etc|usr)/", r" \1/", instructions("systemctl"))
    require(" /" not in commands, f"these would change this machine:\n{commands}")
    shell(f"cd {root}", *skipped, commands)


def check_without_nats(
    unit: configparser.ConfigParser, relay: Container, folder: Path
) -> None:
    """It fails in a way that systemd restarts without end, and starts once NATS is there."""
    relay.environment["VIEWCAST_NATS"] = f"nats://127.0.0.1:{NATS_PORT}"
    with running(*relay.sandboxed()) as process:
        process.expect_exit(1)
    is_restarted = unit["Service"]["Restart"] in ("on-failure", "always")
    is_unlimited = unit["Unit"].get("StartLimitIntervalSec") == "0"
    require(is_restarted and is_unlimited, "systemd would give up on the relay")
    nats = ["nats-server", "--addr=127.0.0.1", f"--port={NATS_PORT}", "--jetstream"]
    with running(*nats, f"--store_dir={folder}", f"--log={folder / 'nats.log'}"):
        until("NATS", lambda: is_open(NATS_PORT))
        with serving(relay):
            try_relay(
                folder / INSTALLED[1:], folder / "etc/viewcast/secrets", "127.0.0.1"
            )


def main(viewcast: Path, folder: Path) -> None:
    installed = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/usr/local"]
    installed += ["--ro-bind", str(viewcast), INSTALLED]
    # An unknown key is only a warning, unless errors are asked for.
    output(*installed, "systemd-analyze", "verify", "--recursive-errors=no", UNIT)
    threshold = f"--threshold={MOST_EXPOSURE}"
    rating = output("systemd-analyze", "security", "--offline=true", threshold, UNIT)
    print(rating.splitlines()[-1])

    install(viewcast, folder)
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(folder / "etc/systemd/system/viewcast.service")
    require("MemoryMax" in unit["Service"], "the relay may take all of the memory")
    mounts = {it: folder / it[1:] for it in (INSTALLED, "/etc/viewcast")}
    relay = Container(shlex.split(unit["Service"]["ExecStart"]), mounts)
    with serving(relay):
        public = [it for it in (CONTROL, CLIENTS, ADMIN) if is_open(it, "127.0.0.2")]
        require(public == [CLIENTS], f"other machines can reach {public}")
        try_relay(viewcast, folder / "etc/viewcast/secrets", "127.0.0.1")
    check_without_nats(unit, relay, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
