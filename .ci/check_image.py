"""buildah builds the Dockerfile, and the image serves a world. Nothing is pulled: each base
image is a stand-in that is made of this machine's files."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from deployed import DEPLOY, output, try_relay
from processes import ROOT, require, running

DOCKERFILE = DEPLOY / "Dockerfile"
CARGO_HOME = os.environ.get("CARGO_HOME", str(Path.home() / ".cargo"))
# Mounted into the build, as copying them into a stand-in would take minutes.
C_TOOLCHAIN = [
    "/etc/alternatives",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
]
# Of the libraries in distroless's cc image, those that a Rust program may need.
LIBRARIES = ["libc.so.6", "libm.so.6", "libgcc_s.so.1"]


class Buildah:
    """With a store of its own, and with no need of a container engine."""

    def __init__(self, folder: Path) -> None:
        self.command = ["buildah", "--storage-driver=vfs"]
        self.command += [f"--root={folder / 'store'}", f"--runroot={folder / 'run'}"]

    def __call__(self, *arguments: str | Path) -> str:
        return output(*self.command, *arguments).strip()

    def add_image(self, name: str, files: Path, *settings: str) -> None:
        container = self("from", "scratch")
        self("copy", container, files, "/")
        self("config", *settings, container)
        self("commit", container, name)


def add_rust(buildah: Buildah, name: str, files: Path) -> list[str]:
    """Returns the flags that the build needs."""
    (files / "tmp").mkdir(parents=True)
    for link in "bin", "lib", "lib64":
        (files / link).symlink_to(f"usr/{link}")
    toolchain = output("rustc", "--print=sysroot").strip()
    variables = [f"PATH={toolchain}/bin:/usr/bin", f"CARGO_HOME={CARGO_HOME}"]
    variables += ["CARGO_NET_OFFLINE=true"]
    # Optimising would take many times as long, and show no more of the Dockerfile.
    variables += ["CARGO_PROFILE_RELEASE_OPT_LEVEL=0", "CARGO_PROFILE_RELEASE_LTO=off"]
    buildah.add_image(name, files, *[f"--env={it}" for it in variables])
    read_only = [f"--volume={it}:{it}:ro" for it in [*C_TOOLCHAIN, toolchain]]
    return [*read_only, f"--volume={CARGO_HOME}:{CARGO_HOME}"]


def add_distroless(buildah: Buildah, name: str, files: Path) -> None:
    files.mkdir()
    loader = re.findall(r"^\s*(/\S+)", output("ldd", "/bin/sh"), re.MULTILINE)
    folder = Path("/lib", output("gcc", "-print-multiarch").strip())
    output("cp", "--parents", "-L", *loader, *[folder / it for it in LIBRARIES], files)
    buildah.add_image(name, files, "--env=PATH=/usr/local/bin")


def build(buildah: Buildah, folder: Path, cache: Path) -> None:
    rust, distroless = re.findall(r"^FROM (\S+)", DOCKERFILE.read_text(), re.MULTILINE)
    flags = add_rust(buildah, rust, folder / "rust")
    add_distroless(buildah, distroless, folder / "distroless")
    flags += ["--pull-never", "--isolation=chroot", f"--file={DOCKERFILE}"]
    # buildah keeps the Dockerfile's cache mounts under TMPDIR.
    cache.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [*buildah.command, "build", *flags, "--tag=viewcast", ROOT],
        env=os.environ | {"TMPDIR": str(cache)},
        check=True,
    )


def main(folder: Path, cache: Path) -> None:
    buildah = Buildah(folder)
    build(buildah, folder, cache)
    settings = json.loads(buildah("inspect", "viewcast"))["OCIv1"]["config"]
    command = settings["Entrypoint"] + settings["Cmd"]
    container = buildah("from", "--pull-never", "viewcast")
    root = Path(buildah("mount", container))
    require(list(root.rglob("LICENSE-MIT")), "the image has no licence")
    run = [*buildah.command, "run", "--isolation=chroot", "--cap-drop=all"]

    bare = subprocess.run(
        [*run, container, *command],
        capture_output=True,
        text=True,
        check=False,
        timeout=60,
    )
    is_refused = bare.returncode == 1 and "credential" in bare.stderr
    require(is_refused, f"without credentials: {bare}")

    secrets = folder / "secrets"
    output(DEPLOY / "make-secrets", secrets)
    for secret in secrets.iterdir():
        run.append(f"--volume={secret}:/secrets/{secret.name}:ro")
        command.append(f"--{secret.name}-file=/secrets/{secret.name}")
    viewcast = root / command[0][1:]
    with running(*run, container, *command) as relay:
        relay.expect("^listening ")
        [process] = [
            it.parent
            for it in Path("/proc").glob("[0-9]*/comm")
            if it.read_text() == "viewcast\n"
        ]
        user = process.stat().st_uid
        require(user == 65532, f"the relay runs as user {user}")
        try_relay(viewcast, secrets, "127.0.0.2")
        os.kill(int(process.name), signal.SIGTERM)
        relay.expect_exit(0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), Path(sys.argv[1]))
