"""Starts the relay of docs/security.md, with a certificate from OpenSSL. The Python example
publishes to it, and `viewcast watch` joins with tokens that the page's code mints with PyJWT."""

import argparse
import json
import os
import re
import shlex
import ssl
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import jwt
from processes import (
    ANY_PORT,
    DEADLINE_SECONDS,
    ROOT,
    CheckError,
    code_blocks,
    require,
    running,
)

PAGE = "docs/security.md"
WORLD = "tracks"
# A root, an intermediate, and an RSA certificate that is served with the intermediate.
CERTIFICATES = """
issue() { openssl req -x509 -days 2 -nodes -subj /CN=$1 -keyout $1.key -out $1.crt "${@:2}"; }
issue ca -newkey ec -pkeyopt ec_paramgen_curve:P-256
issue middle -newkey ec -pkeyopt ec_paramgen_curve:P-256 -CA ca.crt -CAkey ca.key
issue tls -newkey rsa:2048 -CA middle.crt -CAkey middle.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
cat middle.crt >> tls.crt
"""


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        check=False,
    )


def page_mint() -> Callable[[str, str, str, int], str]:
    page: dict[str, Any] = {}
    exec(code_blocks(PAGE, "python")[0], page)  # noqa: S102
    mint: Callable[[str, str, str, int], str] = page["mint"]
    return mint


def check_tokens(viewcast: Path, clients: str, issued: str) -> None:
    mint = page_mint()
    key_id, key = Path("token.key").read_text().strip().split(":")

    claims = jwt.decode(issued, key, ["HS256"], options={"require": ["exp", "iat"]})
    require((claims["world"], claims["viewer"]) == (WORLD, "1"), f"claims: {claims}")
    require(jwt.get_unverified_header(issued)["kid"] == key_id, "the wrong kid")

    refusals = [
        (mint(key_id, key[::-1], WORLD, 1), "not signed"),
        (mint("other", key, WORLD, 1), "kid"),
        (mint(key_id, key, "other", 1), "world_not_found"),
        (jwt.encode({**claims, "exp": 1}, key, "HS256"), "expired"),
        (jwt.encode(claims, key, "HS512"), "HS256"),
        (jwt.encode(claims, "", "none"), "HS256"),
    ]
    for viewer, scheme in enumerate(("wss", "grpcs"), 1):
        watch = [str(viewcast), "watch", f"{scheme}://{clients}", "--json"]
        watch += ["--ca-file", "ca.crt", "--token"]
        for token, cause in refusals:
            done = run(*watch, token)
            require(done.returncode == 1 and cause in done.stderr, f"{cause}: {done}")
        with running(*watch, mint(key_id, key, WORLD, viewer)) as watcher:
            frame = json.loads(watcher.expect(r'.*"enter".*')[0])
            require(frame["records"][0]["position"] == [1, 2, 3], f"saw {frame}")
    print(
        f"PyJWT: its token joined and {len(refusals)} were refused, on each transport"
    )


def check_void_tokens(viewcast: Path, clients: str, admin: str) -> None:
    """A kick parts the page's tokens into those from before it and those from after."""
    key_id, key = Path("token.key").read_text().strip().split(":")
    credential = Path("admin.credential").read_text().strip()
    kick = urllib.request.Request(
        f"https://{admin}/v1/worlds/{WORLD}/viewers/1/connection",
        headers={"Authorization": f"Bearer {credential}"},
        method="DELETE",
    )
    tls = ssl.create_default_context(cafile="ca.crt")
    watch = [str(viewcast), "watch", f"wss://{clients}", "--json"]
    watch += ["--ca-file", "ca.crt", "--token"]
    mint = page_mint()
    used = mint(key_id, key, WORLD, 1)
    with running(*watch, used) as watcher:
        watcher.expect('"enter"')
        unused = mint(key_id, key, WORLD, 1)
        urllib.request.urlopen(kick, timeout=DEADLINE_SECONDS, context=tls).close()
        fresh = mint(key_id, key, WORLD, 1)
    for token in used, unused:
        done = run(*watch, token)
        require(done.returncode == 1 and "void" in done.stderr, f"not void: {done}")
    with running(*watch, fresh) as watcher:
        watcher.expect('"enter"')
    print("PyJWT: its tokens from before a kick were void, and the next one joined")


def check_scrape(admin: str) -> None:
    credential = Path("metrics.credential").read_text().strip()
    headers = {"Authorization": f"Bearer {credential}"}
    request = urllib.request.Request(f"https://{admin}/metrics", headers=headers)
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.load_verify_locations("ca.crt")
        tls.minimum_version = tls.maximum_version = version
        with urllib.request.urlopen(
            request, timeout=DEADLINE_SECONDS, context=tls
        ) as got:
            require(b"\nviewcast_publishers 1\n" in got.read(), "no publisher")
    print("OpenSSL: scraped over TLS 1.2 and 1.3")


def check_calls(calls: str, control: str, admin: str) -> None:
    calls = calls.replace("HOST:7400", control).replace("HOST:7402", admin)
    require("HOST" not in calls, f"an unknown address in {calls}")
    done = run("bash", "-euc", calls)
    for answer in "viewcast.v1.RelayService", f'"name":"{WORLD}"':
        require(answer in done.stdout, f"no {answer} in {done}")
    print("grpcurl and curl: each was let in with its credential")


def check(viewcast: Path) -> None:
    setup, calls = code_blocks(PAGE, "sh")
    secrets, serve = setup.replace("\\\n", "").split("viewcast serve")
    made = run("bash", "-euc", secrets + CERTIFICATES)
    require(made.returncode == 0, made.stderr)
    # One walker, who stands still for longer than the check takes.
    frames = "".join(f"1 {frame} 1 2 3\n" for frame in range(10_000))
    Path("walker.txt").write_text(
        f"# framerate: 5 fps\n# id frame x/m y/m z/m\n{frames}"
    )

    flags = shlex.split(re.sub(r"0\.0\.0\.0:\d+", ANY_PORT, serve))
    with running(viewcast, "serve", *flags) as relay:
        listening = relay.expect(r"^listening control=(\S+) clients=(\S+) admin=(\S+)")
        control, clients, admin = listening.groups()
        game = [sys.executable, str(ROOT / "examples/python/game_server.py")]
        game += ["walker.txt", "--relay", control, "--clients", clients]
        game += ["--viewers", "2", "--ca-file", "ca.crt", "--credential-file"]
        refused = run(*game, "admin.credential")
        require("UNAUTHENTICATED" in refused.stderr, f"not refused: {refused}")
        with running(*game, "control.credential") as server:
            printed = shlex.split(server.expect(r"viewcast (watch wss:.*)")[1])
            with running(viewcast, *printed, "--json") as watcher:
                watcher.expect('"enter"')
            print("grpcio: published over TLS, with the control credential only")
            check_tokens(viewcast, clients, issued=printed[-1])
            check_void_tokens(viewcast, clients, admin)
            check_scrape(admin)
            check_calls(calls, control, admin)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("viewcast", type=Path, help="the binary")
    binary = parser.parse_args().viewcast.resolve()
    os.environ["no_proxy"] = "*"  # everything is on loopback
    try:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            check(binary)
    except CheckError as error:
        sys.exit(f"FAILED: {error}")
