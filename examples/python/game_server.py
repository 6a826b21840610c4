"""A small game server: it replays a track file into a Viewcast relay."""

import argparse
import math
import random
import shlex
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import Any

import grpc
from tracks import TrackError, Tracks, read_tracks

# grpcio compiles the proto as it starts, and looks for it on the module path.
sys.path.append(str(Path(__file__).resolve().parents[2] / "proto"))
pb, rpc = grpc.protos_and_services("viewcast/v1/relay.proto")

# Any other status would come again, or means that another game server took over.
PASSING_FAULTS = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.INTERNAL,
}
# Players have no world until their game server is back, so the waits start short.
FIRST_WAIT_SECONDS, WAIT_GROWTH, LONGEST_WAIT_SECONDS = 0.1, 1.1, 2.0
STEADY_SECONDS = 10  # A stream that lasts this long resets the wait.
CHANNEL_OPTIONS = [
    # Without pings, a relay that vanishes silently goes unnoticed for many minutes.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),  # Newer grpcio goes by this timeout.
    ("grpc.http2.max_pings_without_data", 0),
    # A new channel must not inherit the last one's connection, or its back-off.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]


class Replay:
    """Each frame is a tick with the same number. One last, empty tick follows."""

    def __init__(self, tracks: Tracks, args: argparse.Namespace) -> None:
        self.args, self.rate = args, tracks.rate
        self.is_tls = args.tls or args.ca_file is not None
        first, last = args.frames
        self.frames = {n: f for n, f in tracks.frames.items() if first <= n <= last}
        if not self.frames:
            span = f"{min(tracks.frames)}:{max(tracks.frames)}"
            raise TrackError(f"{args.file} has none of those frames; it has {span}")
        self.next_tick, self.last_tick = min(self.frames), max(self.frames) + 1
        self.viewers = range(1, args.viewers + 1)
        positions = [p for frame in self.frames.values() for p in frame.values()]
        self.centre = [statistics.median(axis) for axis in zip(*positions)]
        self.range = max(math.dist(self.centre, p) for p in positions) + 1

    def run(self) -> None:
        wait, reported = FIRST_WAIT_SECONDS, None
        while self.next_tick <= self.last_tick:
            began, first_tick = time.monotonic(), self.next_tick
            try:
                with self.channel() as channel:
                    self.publish(rpc.RelayServiceStub(channel))
            except grpc.RpcError as error:
                problem = f"{self.args.relay}: {error.code().name}: {error.details()}"
                if error.code() not in PASSING_FAULTS:
                    sys.exit(problem)
                if problem != reported or self.next_tick > first_tick:
                    print(f"{problem}; trying again", file=sys.stderr)
                reported = problem
            if time.monotonic() - began >= STEADY_SECONDS:
                wait = FIRST_WAIT_SECONDS
            if self.next_tick <= self.last_tick:
                time.sleep(random.uniform(wait / 2, wait))
                wait = min(wait * WAIT_GROWTH, LONGEST_WAIT_SECONDS)
        print(f"finished with tick {self.last_tick}")

    def channel(self) -> grpc.Channel:
        if not self.is_tls:
            return grpc.insecure_channel(self.args.relay, CHANNEL_OPTIONS)
        roots = self.args.ca_file.read_bytes() if self.args.ca_file else None
        tls = grpc.ssl_channel_credentials(roots)
        return grpc.secure_channel(self.args.relay, tls, CHANNEL_OPTIONS)

    def metadata(self) -> list[tuple[str, str]]:
        """Read for each call, so that the credential can change while the game runs."""
        if not self.args.credential_file:
            return []
        text = self.args.credential_file.read_text(encoding="utf-8-sig")
        for line in map(str.strip, text.splitlines()):
            if line and not line.startswith("#"):
                return [("authorization", f"Bearer {line}")]
        sys.exit(f"{self.args.credential_file} has no credential")

    def publish(self, relay: Any) -> None:
        """One stream. It goes on from the last tick that a relay applied."""
        start, connected = Event(), set[int]()
        try:
            for response in relay.Publish(
                self.requests(start), metadata=self.metadata()
            ):
                if response.HasField("opened"):
                    connected.update(s.viewer for s in response.opened.sessions)
                    self.invite(relay)
                if response.HasField("applied"):
                    self.next_tick = response.applied.number + 1
                    for r in response.applied.rejections:
                        refusal = f"entity {r.entity}: {r.field}: {r.reason}"
                        print(f"refused {refusal}", file=sys.stderr)
                for event in response.activity.events:
                    self.handle(event, connected)
                if not self.args.wait or connected.issuperset(self.viewers):
                    start.set()
        finally:
            start.set()  # or the thread that runs `requests` would wait for ever

    def requests(self, start: Event) -> Iterator[Any]:
        world = pb.World(
            name=self.args.world,
            tick_rate=self.rate,
            up_axis=pb.UP_AXIS_Z,
            classes=[pb.ClassSpec(id=0, name="walker", range=self.range)],
            policy=pb.Policy(full_rate_cap=0) if self.args.full_rate else None,
        )
        yield pb.PublishRequest(open=pb.Open(world=world))
        start.wait()
        due = time.monotonic()
        for number in range(self.next_tick, self.last_tick + 1):
            time.sleep(max(0.0, due - time.monotonic()))
            due += 1 / (self.rate * self.args.speed)
            yield pb.PublishRequest(tick=self.tick(number))

    def tick(self, number: int) -> Any:
        # A full tick is the whole world: the relay works out what came, moved and went.
        tick = pb.Tick(number=number, full=True)
        for walker, (x, y, z) in self.frames.get(number, {}).items():
            tick.entities.add(id=walker, class_id=0, position=pb.Vec3(x=x, y=y, z=z))
        x, y, z = self.centre
        for viewer in self.viewers:
            tick.viewers.add(id=viewer, camera={"position": pb.Vec3(x=x, y=y, z=z)})
        return tick

    def invite(self, relay: Any) -> None:
        """On every stream, since a restarted relay may not know the earlier tokens."""
        print(f"publishing {self.args.world} from tick {self.next_tick}; to watch:")
        scheme = "wss" if self.is_tls else "ws"
        watch = ["viewcast", "watch", f"{scheme}://{self.args.clients}"]
        if self.args.ca_file:
            watch += ["--ca-file", str(self.args.ca_file)]
        for viewer in self.viewers:
            request = pb.IssueTokenRequest(world=self.args.world, viewer=viewer)
            issued = relay.IssueToken(request, timeout=10, metadata=self.metadata())
            print(" ", shlex.join([*watch, "--token", issued.token]))
        sys.stdout.flush()

    def handle(self, event: Any, connected: set[int]) -> None:
        if event.HasField("connected"):
            connected.add(event.viewer)
            print(f"viewer {event.viewer} connected", flush=True)
        elif event.HasField("disconnected"):
            connected.discard(event.viewer)
            reason = event.disconnected.reason
            print(f"viewer {event.viewer} disconnected: {reason}", flush=True)
        elif event.HasField("input"):
            print(f"viewer {event.viewer} sent {event.input.data!r}", flush=True)


def stretch(text: str) -> tuple[float, float]:
    first, colon, last = text.partition(":")
    if not colon or not all(end.isdecimal() for end in (first, last) if end):
        raise argparse.ArgumentTypeError("expected FIRST:LAST, as in 500:900 or 500:")
    return int(first or 0), int(last) if last else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("file", type=Path, help="the track file")
    add("--relay", default="127.0.0.1:7400", help="control address (%(default)s)")
    add("--clients", default="127.0.0.1:7401", help="address to watch (%(default)s)")
    add("--credential-file", type=Path, help="holds the relay's control credential")
    add("--tls", action="store_true", help="the relay speaks TLS")
    add("--ca-file", type=Path, help="certificates to trust, in PEM; implies --tls")
    add("--world", default="tracks", help="the world's name (%(default)s)")
    add("--frames", type=stretch, default=":", help="FIRST:LAST, both included (all)")
    add("--speed", type=float, default=1, help="times real speed (%(default)s)")
    add("--viewers", type=int, default=1, help="how many may watch (%(default)s)")
    add("--wait", action="store_true", help="start once every viewer has connected")
    add("--full-rate", action="store_true", help="turn the relay's rate limiting off")
    args = parser.parse_args()
    if not args.speed >= 0.001:
        parser.error("--speed must be at least 0.001")
    if not 1 <= args.viewers <= 1000:
        parser.error("--viewers must be from 1 to 1000")
    try:
        Replay(read_tracks(args.file), args).run()
    except (TrackError, OSError, UnicodeError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
