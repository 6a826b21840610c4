"""systemd's own tools accept the unit, and its command serves. systemd itself does not run."""

import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from deployed import (
    ADMIN,
    CLIENTS,
    CONTROL,
    DEPLOY,
    Container,
    is_open,
    output,
    serving,
    try_relay,
)
from processes import require

UNIT = DEPLOY / "systemd/viewcast.service"
INSTALLED = "/usr/local/bin/viewcast"
# In tenths, on systemd's scale from 0 (confined) to 10.
MOST_EXPOSURE = 20


def main(viewcast: Path, folder: Path) -> None:
    installed = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/usr/local"]
    installed += ["--ro-bind", str(viewcast), INSTALLED]
    # An unknown key is only a warning, unless errors are asked for.
    output(*installed, "systemd-analyze", "verify", "--recursive-errors=no", UNIT)
    threshold = f"--threshold={MOST_EXPOSURE}"
    rating = output("systemd-analyze", "security", "--offline=true", threshold, UNIT)
    print(rating.splitlines()[-1])

    shutil.copy(DEPLOY / "systemd/viewcast.toml", folder)
    output(DEPLOY / "make-secrets", folder / "secrets")
    [command] = re.findall(r"^ExecStart=(.*)", UNIT.read_text(), re.MULTILINE)
    mounts = {INSTALLED: viewcast, "/etc/viewcast": folder}
    with serving(Container(shlex.split(command), mounts)):
        public = [it for it in (CONTROL, CLIENTS, ADMIN) if is_open(it, "127.0.0.2")]
        require(public == [CLIENTS], f"other machines can reach {public}")
        try_relay(viewcast, folder / "secrets", "127.0.0.1")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
