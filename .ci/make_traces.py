"""Makes traces like the reference ones, with other seeds and rates, for the same scorer.

    make_traces.py REFERENCE_FOLDER OUTPUT_FOLDER SEED SEND_RATE FRAME_RATE

The expected values come from a model of Mirror's current timeline, which must first reproduce
the reference traces.
"""

import json
import math
import random
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SECONDS = 7.0


@dataclass
class Average:
    alpha: float
    mean: float | None = None
    variance: float = 0.0

    def add(self, sample: float) -> float:
        if self.mean is None:
            self.mean = sample
        error = sample - self.mean
        self.mean += self.alpha * error
        self.variance = (1 - self.alpha) * (self.variance + self.alpha * error * error)
        return self.mean


class Mirror:
    def __init__(self, settings: Json) -> None:
        self.settings = settings
        self.buffer: dict[float, tuple[float, float]] = {}
        self.time, self.scale = 0.0, 1.0
        self.drift = Average(settings["drift_ema_alpha"])
        self.delivery = Average(settings["delivery_ema_alpha"])

    def insert(self, remote: float, local: float, value: float) -> None:
        settings, interval = self.settings, self.settings["send_interval"]
        delay = interval * settings["buffer_time_multiplier"]
        if settings["dynamic_adjustment"]:
            tolerance = settings["dynamic_adjustment_tolerance"]
            delay = interval * (1 + tolerance) + math.sqrt(self.delivery.variance)
        if not self.buffer:
            self.time = remote - delay
        if len(self.buffer) >= settings["buffer_limit"]:
            return
        is_duplicate = remote in self.buffer
        self.buffer[remote] = (local, value)
        if is_duplicate:
            return
        if len(self.buffer) >= 2:
            before, newest = sorted(self.buffer)[-2:]
            self.delivery.add(self.buffer[newest][0] - self.buffer[before][0])
        self.time = min(max(self.time, remote - 2 * delay), remote)
        error = self.drift.add(remote - self.time) - delay
        self.scale = 1.0
        if error > settings["absolute_positive_threshold"]:
            self.scale += settings["catchup_speed"]
        elif error < settings["absolute_negative_threshold"]:
            self.scale -= settings["slowdown_speed"]

    def step(self, dt: float) -> Json:
        if not self.buffer:
            return {"timeline": self.time, "value": None}
        self.time += dt * self.scale
        times = sorted(self.buffer)
        index = max(sum(time < self.time for time in times) - 1, 0)
        start, end = times[index], times[min(index + 1, len(times) - 1)]
        share = max((self.time - start) / (end - start), 0.0) if end > start else 0.0
        value = self.buffer[start][1] * (1 - share) + self.buffer[end][1] * share
        # Mirror discards at most half of its buffer in a step.
        for time in times[: min(index, (len(times) + 1) // 2)]:
            del self.buffer[time]
        return {"timeline": self.time, "value": value}


def play(settings: Json, ops: list[Json]) -> list[Json]:
    mirror = Mirror(settings)
    steps = []
    for op in ops:
        if op["op"] == "insert":
            mirror.insert(op["remote_time"], op["local_time"], op["value"])
        else:
            steps.append(mirror.step(op["dt"]))
    return steps


def arrivals(
    link: Json, rate: float, seconds: float, rng: random.Random
) -> list[list[float]]:
    """When each snapshot arrives, and its remote time, the last first."""
    spike, found, latest = link.get("spike"), [], 0.0
    phase = rng.random()
    for number in range(int(seconds * rate)):
        remote = (number + phase) / rate
        sent = remote / link["remote_clock_rate"]
        copies = (
            0
            if rng.random() < link["loss"]
            else 1 + (rng.random() < link["duplicates"])
        )
        for _ in range(copies):
            at = sent + link["base_latency"] + rng.uniform(0, link["jitter"])
            if spike and 0 <= sent - spike["start"] < spike["length"]:
                at += spike["extra"]
            latest = max(latest, at)
            found.append(
                [latest if link["ordered"] else at, link["remote_start"] + remote]
            )
    return sorted(found, reverse=True)


def make_ops(link: Json, rate: float, rng: random.Random) -> list[Json]:
    pause = link.get("pause")
    seconds = SECONDS + (pause["length"] if pause else 0)
    coming = arrivals(link, rate, seconds, rng)
    ops: list[Json] = []
    now = 0.0
    while now < seconds:
        dt = (1 + rng.uniform(-1, 1) * link["frame_jitter"]) / link["frame_rate"]
        kept = slice(None)
        if pause and 0 <= now - pause["start"] < pause["length"]:
            dt, burst = pause["length"], pause["burst"]
            kept = slice(burst) if pause["keeps"] == "oldest" else slice(-burst, None)
        now += dt
        arrived = []
        while coming and coming[-1][0] <= now:
            arrived.append(coming.pop()[1])
        for remote in arrived[kept]:
            value = 10 * math.sin(1.3 * remote) + 3 * math.cos(3.7 * remote)
            local = link["local_start"] + now
            ops.append(
                {
                    "op": "insert",
                    "remote_time": remote,
                    "local_time": local,
                    "value": value,
                }
            )
        ops.append({"op": "step", "dt": dt})
    return ops


def vary(reference: Json, seed: int, rate: int, frame_rate: int) -> Json:
    link, settings = dict(reference["scenario"]), dict(reference["settings"])
    if link["name"] != "slow_frames":
        link["frame_rate"] = frame_rate
    settings |= {
        "send_rate": rate,
        "send_interval": 1 / rate,
        "absolute_negative_threshold": -1 / rate,
        "absolute_positive_threshold": 1 / rate,
        "drift_ema_alpha": 2 / (rate * settings["drift_ema_duration"] + 1),
        "delivery_ema_alpha": 2 / (rate * settings["delivery_ema_duration"] + 1),
    }
    ops = make_ops(link, rate, random.Random(f"{seed} {link['name']}"))
    for op, step in zip(
        (op for op in ops if op["op"] == "step"), play(settings, ops), strict=True
    ):
        op["expect"] = step
    return {"variant": "current", "scenario": link, "settings": settings, "ops": ops}


def check_model(reference: Json) -> None:
    recorded = (op["expect"] for op in reference["ops"] if op["op"] == "step")
    for got, want in zip(
        play(reference["settings"], reference["ops"]), recorded, strict=True
    ):
        if abs(got["timeline"] - want["timeline"]) > 1e-6:
            sys.exit(
                f"{reference['scenario']['name']}: the model has {got}, Mirror had {want}"
            )


def main(references: Path, output: Path, seed: int, rate: int, frame_rate: int) -> None:
    output.mkdir(parents=True, exist_ok=True)
    for path in sorted(references.glob("current_*.json")):
        reference = json.loads(path.read_text())
        check_model(reference)
        trace = vary(reference, seed, rate, frame_rate)
        (output / f"{seed}_{path.name}").write_text(json.dumps(trace))


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
