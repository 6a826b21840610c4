"""Reads a track file: a header of `#` comments, then lines of `id frame x y z`."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

Position = tuple[float, float, float]

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}


class TrackError(Exception):
    """The file cannot be replayed. The message says where and why."""


@dataclass(frozen=True)
class Tracks:
    rate: float  # frames a second
    frames: dict[int, dict[int, Position]]  # by frame and walker, in metres, z up


def read_tracks(path: Path) -> Tracks:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise TrackError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise TrackError(f"{path} is not UTF-8 text: {error}") from error

    header = "\n".join(line for line in lines if line.lstrip().startswith("#"))
    rate = re.search(r"framerate:\s*(\d+\.?\d*)", header)
    if not rate or not float(rate[1]):
        raise TrackError(f"{path}: no header line like '# framerate: 25 fps'")
    unit = re.search(r"x/(m|cm|mm)\s+y/\1\s+z/\1\b", header)
    if not unit:
        like = "'# id frame x/m y/m z/m', in m, cm or mm"
        raise TrackError(f"{path}: no header line like {like}")

    frames: dict[int, dict[int, Position]] = {}
    for number, line in enumerate(lines, start=1):
        if not (fields := line.partition("#")[0].split()):
            continue
        try:
            walker, frame, position = parse_sample(fields, METRES_PER_UNIT[unit[1]])
            if walker in frames.setdefault(frame, {}):
                raise ValueError(f"walker {walker} is in frame {frame} twice")
        except ValueError as error:
            raise TrackError(f"{path}:{number}: {error}") from error
        frames[frame][walker] = position
    if not frames:
        raise TrackError(f"{path}: no lines of 'id frame x y z'")
    return Tracks(float(rate[1]), frames)


def parse_sample(fields: list[str], scale: float) -> tuple[int, int, Position]:
    if len(fields) != 5:
        raise ValueError(f"expected 'id frame x y z', found {len(fields)} fields")
    for name, field in zip(("id", "frame"), fields):
        if not field.isdecimal() or int(field) >= 2**63:
            raise ValueError(f"{name} {field!r} is not a whole number in 0..2^63")
    x, y, z = (float(field) * scale for field in fields[2:])
    if not all(map(math.isfinite, (x, y, z))):
        raise ValueError("a coordinate is not finite")
    return int(fields[0]), int(fields[1]), (x, y, z)
