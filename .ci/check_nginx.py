"""A game server and players use a relay through nginx, with the configuration in deploy/."""

import json
import queue
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import grpc
from deployed import (
    DEPLOY,
    HOST_NAME,
    Container,
    is_open,
    make_certificate,
    output,
    serving,
    until,
)
from processes import ROOT, CheckError, Process, code_blocks, require, running

sys.path.append(str(ROOT / "proto"))
pb, rpc = grpc.protos_and_services("viewcast/v1/relay.proto")

# Only root could listen on 443.
PLAYERS, GAME_SERVERS = 8443, 7443
# A limit that the configuration leaves alone is then reached within seconds.
LOW_DEFAULTS = """
    client_max_body_size 16; client_body_timeout 2s; send_timeout 2s;
    http2_max_concurrent_streams 2;
    grpc_read_timeout 2s; grpc_send_timeout 2s;
    proxy_read_timeout 2s; proxy_send_timeout 2s;
"""
# A call can then pose as coming from any address, though all are on loopback.
POSING = "set_real_ip_from 127.0.0.0/8; real_ip_header x-address;"
PRIVATE = ["::1", "10.1.2.3", "172.31.0.1", "192.168.1.1", "fd00::1"]
PUBLIC = ["203.0.113.1", "2001:db8::1"]
QUIET_SECONDS = 4
STREAM_BYTES = 8 << 20


@contextmanager
def nginx(folder: Path) -> Iterator[None]:
    text = (DEPLOY / "nginx/nginx.conf").read_text()
    text = text.replace(" 443 ", f" {PLAYERS} ").replace(":443 ", f":{PLAYERS} ")
    text = text.replace("http {", "http {" + LOW_DEFAULTS + POSING)
    (folder / "nginx.conf").write_text(text)
    mounts = {
        "/nginx": Path(str(shutil.which("nginx"))),
        "/etc/nginx/nginx.conf": folder / "nginx.conf",
        "/etc/viewcast/secrets": folder / "secrets",
    }
    command = ["/nginx", "-g", "daemon off; master_process off; error_log stderr;"]
    writable = ["/run", "/var/lib/nginx", "/var/log/nginx"]
    with running(*Container(command, mounts, writable=writable).sandboxed()):
        until("nginx", lambda: is_open(GAME_SERVERS))
        yield


def relay(viewcast: Path, folder: Path) -> Container:
    """As systemd would run it, with the changes that the manual gives."""
    [changes] = code_blocks("docs/deploying.md", "toml")
    settings = (DEPLOY / "systemd/viewcast.toml").read_text().splitlines()
    kept = [it for it in settings if not it.startswith("clients ")]
    (folder / "viewcast.toml").write_text(changes + "\n".join(kept))
    command = ["/viewcast", "serve", "--config=/etc/viewcast/viewcast.toml"]
    return Container(command, {"/viewcast": viewcast, "/etc/viewcast": folder})


class GameServer:
    """It has one Publish stream, and never opens another."""

    def __init__(self, channel: grpc.Channel, credential: str, name: str) -> None:
        self.relay, self.name = rpc.RelayServiceStub(channel), name
        self.metadata = [("authorization", f"Bearer {credential}")]
        self.requests: queue.Queue[Any] = queue.Queue()
        self.responses = self.relay.Publish(
            iter(self.requests.get, None), metadata=self.metadata, timeout=120
        )
        self.number = 0
        world = pb.World(name=name, tick_rate=20, classes=[{"id": 0, "range": 10}])
        self.requests.put(pb.PublishRequest(open={"world": world}))
        require(next(self.responses).HasField("opened"), "the world did not open")

    def publish(self, tick: Any) -> None:
        self.number += 1
        tick.number = self.number
        self.requests.put(pb.PublishRequest(tick=tick))
        applied = next(it.applied for it in self.responses if it.HasField("applied"))
        require(applied.number == self.number and not applied.rejections, str(applied))

    def token(self, viewer: int) -> str:
        request = pb.IssueTokenRequest(world=self.name, viewer=viewer)
        return str(self.relay.IssueToken(request, metadata=self.metadata).token)


def show(game: GameServer, players: list[Process], entity: int) -> None:
    game.publish(pb.Tick(entities=[{"id": entity, "class_id": 0, "position": {}}]))
    for player in players:
        records = json.loads(player.expect(r'.*"enter".*')[0])["records"]
        require(records[0]["id"] == str(entity), f"a player saw {records}")


def check_long_stream(game: GameServer) -> None:
    far = [{"id": n, "class_id": 0, "position": {"x": n}} for n in range(100, 5000)]
    tick = pb.Tick(entities=far)
    for _ in range(STREAM_BYTES // tick.ByteSize() + 1):
        game.publish(tick)


def check_quiet_streams(players: list[Process]) -> None:
    """A player that runs is never quiet, as it pings."""
    for player in players:
        player.child.send_signal(signal.SIGSTOP)
    time.sleep(QUIET_SECONDS)
    for player in players:
        player.child.send_signal(signal.SIGCONT)


def check_refusal(channel: grpc.Channel) -> None:
    try:
        GameServer(channel, "wrong", "refused")
    except grpc.RpcError as error:
        require(error.code() == grpc.StatusCode.UNAUTHENTICATED, str(error))
    else:
        raise CheckError("nginx opened the control port to anyone")


def check_addresses(game: GameServer) -> None:
    request = pb.IssueTokenRequest(world=game.name, viewer=1)
    for address in PRIVATE + PUBLIC:
        metadata = [*game.metadata, ("x-address", address)]
        got = game.relay.IssueToken.future(request, metadata=metadata).code().name
        wanted = "OK" if address in PRIVATE else "PERMISSION_DENIED"
        require(got == wanted, f"a call from {address} got {got}")


def main(viewcast: Path, folder: Path, stack: ExitStack) -> None:
    secrets = folder / "secrets"
    output(DEPLOY / "make-secrets", secrets)
    certificate, _ = make_certificate(secrets)
    stack.enter_context(serving(relay(viewcast, folder)))
    stack.enter_context(nginx(folder))
    tls = grpc.ssl_channel_credentials(certificate.read_bytes())
    direct = [("grpc.enable_http_proxy", 0)]
    channel = grpc.secure_channel(f"127.0.0.2:{GAME_SERVERS}", tls, direct)
    stack.enter_context(channel)
    check_refusal(channel)
    credential = (secrets / "control-credential").read_text()
    game = GameServer(channel, credential, "played")

    # The SDKs fall back in another way for a loopback address, so the players use a name.
    (folder / "hosts").write_text(f"127.0.0.2 {HOST_NAME}\n")
    named = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
    named += ["--ro-bind", str(folder / "hosts"), "/etc/hosts"]
    players = []
    for viewer, (prefix, url) in enumerate(
        [
            ([], "wss://127.0.0.2"),
            ([], "grpcs://127.0.0.2"),
            (named, f"https://{HOST_NAME}"),
        ],
        1,
    ):
        game.publish(pb.Tick(viewers=[{"id": viewer, "camera": {"position": {}}}]))
        watch = [str(viewcast), "watch", f"{url}:{PLAYERS}", "--json"]
        watch += [f"--ca-file={certificate}", f"--token={game.token(viewer)}"]
        players.append(stack.enter_context(running(*prefix, *watch)))

    show(game, players, 1)
    check_addresses(game)
    check_long_stream(game)
    check_quiet_streams(players[:2])
    show(game, players, 2)

    # They share the channel's one connection.
    others = [GameServer(channel, credential, f"other-{n}") for n in range(3)]
    for each in game, *others:
        each.publish(pb.Tick())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as processes:
        main(Path(sys.argv[1]), Path(temporary), processes)
