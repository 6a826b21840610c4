"""systemd's own tools accept the unit, and its command serves. systemd itself does not run."""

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
)
from processes import require

UNIT = DEPLOY / "systemd/viewcast.service"
INSTALLED = "/usr/local/bin/viewcast"
# In tenths, on systemd's scale from 0 (confined) to 10.
MOST_EXPOSURE = 20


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


def main(viewcast: Path, folder: Path) -> None:
    installed = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/usr/local"]
    installed += ["--ro-bind", str(viewcast), INSTALLED]
    # An unknown key is only a warning, unless errors are asked for.
    output(*installed, "systemd-analyze", "verify", "--recursive-errors=no", UNIT)
    threshold = f"--threshold={MOST_EXPOSURE}"
    rating = output("systemd-analyze", "security", "--offline=true", threshold, UNIT)
    print(rating.splitlines()[-1])

    install(viewcast, folder)
    unit = (folder / "etc/systemd/system/viewcast.service").read_text()
    [command] = re.findall(r"^ExecStart=(.*)", unit, re.MULTILINE)
    mounts = {it: folder / it[1:] for it in (INSTALLED, "/etc/viewcast")}
    with serving(Container(shlex.split(command), mounts)):
        public = [it for it in (CONTROL, CLIENTS, ADMIN) if is_open(it, "127.0.0.2")]
        require(public == [CLIENTS], f"other machines can reach {public}")
        try_relay(viewcast, folder / "etc/viewcast/secrets", "127.0.0.1")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
