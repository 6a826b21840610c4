"""Runs the README's grpcurl example against a real relay. grpcurl must be on PATH."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from processes import DEADLINE_SECONDS, ROOT, CheckError, relay, require

DEFAULT_CONTROL = "127.0.0.1:7400"


def example() -> str:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for block in re.finditer(r"^```sh\n(.*?)^```", readme, re.DOTALL | re.MULTILINE):
        if "grpcurl" in block[1]:
            require(DEFAULT_CONTROL in block[1], f"the example lacks {DEFAULT_CONTROL}")
            return block[1]
    raise CheckError("README.md has no sh block with grpcurl")


def responses(output: str) -> Iterator[Any]:
    while output := output.lstrip():
        response, end = json.JSONDecoder().raw_decode(output)
        output = output[end:]
        yield response


def check(viewcast: Path) -> None:
    with relay(viewcast) as (_, control, _):
        script = example().replace(DEFAULT_CONTROL, control)
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            timeout=DEADLINE_SECONDS,
            check=False,
        )
    require(done.returncode == 0, f"the example exited with {done.returncode}")
    got = list(responses(done.stdout))
    applied = [response["applied"] for response in got if "applied" in response]
    require(any("opened" in response for response in got), f"not opened: {got}")
    require(applied, f"no tick applied: {got}")
    require(not any(tick.get("rejections") for tick in applied), f"rejected: {applied}")
    print(f"the README's example opened a world and applied {len(applied)} tick(s)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("viewcast", type=Path, help="the binary")
    try:
        check(parser.parse_args().viewcast)
    except CheckError as error:
        sys.exit(f"FAILED: {error}")
