"""Real processes for the checks: started, read under a deadline and always ended."""

import queue
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DEADLINE_SECONDS = 60
ANY_PORT = "127.0.0.1:0"


class CheckError(Exception):
    """The product did something wrong."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise CheckError(problem)


def code_blocks(page: str, language: str) -> list[str]:
    """The samples in one language on a page, of which there must be some."""
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    require(blocks, f"{page} has no {language} block")
    return blocks


class Process:
    """Its output is drained all the time, so that a slow check does not slow it."""

    def __init__(self, *command: str | Path) -> None:
        self.name = " ".join(Path(word).name for word in command[:2])
        self.child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        self._lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self._drain, daemon=True).start()

    def _drain(self) -> None:
        for line in self.child.stdout or ():
            self._lines.put(line)
        self._lines.put(None)

    def lines(self) -> Iterator[str]:
        """The lines not yet read, until the output ends."""
        try:
            while (line := self._lines.get(timeout=DEADLINE_SECONDS)) is not None:
                yield line
        except queue.Empty:
            raise CheckError(f"{self.name} fell silent") from None

    def expect(self, pattern: str) -> re.Match[str]:
        for line in self.lines():
            if match := re.search(pattern, line):
                return match
        raise CheckError(f"{self.name} ended without printing {pattern!r}")

    def expect_exit(self, status: int) -> None:
        got = self.child.wait(DEADLINE_SECONDS)
        require(got == status, f"{self.name} exited with {got}, not {status}")


@contextmanager
def running(*command: str | Path) -> Iterator[Process]:
    process = Process(*command)
    try:
        yield process
    finally:
        process.child.kill()
        process.child.wait()


@contextmanager
def relay(
    viewcast: Path, control: str = ANY_PORT
) -> Iterator[tuple[Process, str, str]]:
    """A relay's process, control address and client address."""
    ports = ["--control", control, "--clients", ANY_PORT, "--admin", ANY_PORT]
    with running(viewcast, "serve", *ports) as process:
        listening = process.expect(r"^listening control=(\S+) clients=(\S+)")
        yield process, listening[1], listening[2]
