"""The default of `limits.memory_bytes` follows the process's cgroups, which files stand in for."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import require

GIB = 1 << 30
UNIT = "system.slice/viewcast.service"
# For each version: its lines of /proc, its files of the limit and of the use, and "no limit".
VERSIONS = [
    ("0:", "cgroup2 cgroup2 rw", "memory.max", "memory.current", "max"),
    (
        "4:memory",
        "cgroup cgroup rw,memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        str(1 << 62),
    ),
]


def default_limit(viewcast: str, version: tuple[str, ...], limited: str) -> int:
    """Runs the relay in `UNIT`, with 1 GiB for the cgroup `limited`."""
    controller, mount, limit_file, use_file, unlimited = version
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / UNIT).mkdir(parents=True)
        for group in [".", "system.slice", UNIT]:
            (root / group / limit_file).write_text(
                str(GIB) if group == limited else unlimited
            )
            (root / group / use_file).write_text("0")
            (root / group / "memory.stat").write_text("anon 0\ntotal_rss 0\n")
        (root / "cgroup").write_text(f"{controller}:/{UNIT}\n")
        (root / "mountinfo").write_text(f"30 1 0:26 / {root} rw - {mount}\n")
        words = [
            "bwrap",
            "--dev-bind",
            "/",
            "/",
            "--unshare-pid",
            "--as-pid-1",
            "--proc",
            "/proc",
        ]
        for file in ["cgroup", "mountinfo"]:
            words += ["--ro-bind", str(root / file), f"/proc/1/{file}"]
        output = subprocess.check_output([*words, viewcast, "serve", "--check"])
    return int(json.loads(output)["limits"]["memory_bytes"])


def main(viewcast: str) -> None:
    for version in VERSIONS:
        for limited in [".", "system.slice", UNIT]:
            found = default_limit(viewcast, version, limited)
            require(
                found == GIB // 4 * 3,
                f"{version[2]} of 1 GiB in {limited} gives {found}",
            )
    print("the limit on memory follows cgroups of both versions, at every depth")


if __name__ == "__main__":
    main(sys.argv[1])
