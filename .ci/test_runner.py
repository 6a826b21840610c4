"""Tests the snapshot, the cache and the skipping of .ci/run, with stand-ins for checks and tools."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

from processes import DEADLINE_SECONDS, ROOT

START = "#!/usr/bin/env bash\nset -euo pipefail\nsource .ci/common.sh\n"
RUN = """
source .ci/runner.sh
begin_run "$@"
need buf
allow_skipping "${MACHINE:-}"
start logged .ci/check
finish
"""
CHECK = """
check() {
    echo "ran with $(buf)"
    eval "${DURING:-}"
    echo "reached the end"
}
group check ${INPUTS-src "$DATA"}
"""
MICROMAMBA = """#!/usr/bin/env bash
mkdir -p "$5/bin"
echo "echo $8" >"$5/bin/buf"
chmod +x "$5/bin/buf"
exit "${INSTALLER_STATUS:-0}"
"""


class Runner(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.checkout, self.data = self.home / "checkout", self.home / "data"
        self.cache = self.home / ".cache/viewcast-ci"
        self.write("../data/trace", "1")
        self.write("../bin/micromamba", MICROMAMBA).chmod(0o755)
        self.write(".ci/run", START + RUN).chmod(0o755)
        self.write(".ci/check", START + CHECK).chmod(0o755)
        for library in (ROOT / ".ci").glob("*.sh"):
            shutil.copy(library, self.checkout / ".ci")
        self.write(".gitignore", "ignored\n")
        for name in ["src/a", "src/b", "other"]:
            self.write(name, "1")
        self.git("init")
        self.git("add", ".")
        self.git("-c", "user.name=A", "-c", "user.email=a@a.test", "commit", "-mA")

    def write(self, name: str, text: str) -> Path:
        path = (self.checkout / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, *command: str, **variables: str) -> subprocess.Popen[str]:
        path = f"{self.home / 'bin'}:{os.environ['PATH']}"
        usual = {"HOME": str(self.home), "PATH": path, "DATA": str(self.data)}
        process = subprocess.Popen(
            # A background job inherits an ignored SIGINT, which bash would keep ignoring.
            ["env", "--default-signal=INT", *command],
            cwd=self.checkout,
            env=usual | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.enterContext(process)
        self.addCleanup(process.terminate)
        return process

    def finish(self, process: subprocess.Popen[str], status: int = 0) -> str:
        output, _ = process.communicate(timeout=DEADLINE_SECONDS)
        self.assertEqual(process.returncode, status, output)
        return output

    def git(self, *arguments: str) -> str:
        return self.finish(self.start("git", *arguments))

    def assert_runs(self, *flags: str, **variables: str) -> str:
        output = self.finish(self.start(".ci/run", *flags, **variables))
        self.assertRegex(output, r"(?s)reached the end.*check +passed in \d+ s")
        return output

    def assert_skips(self, **variables: str) -> None:
        output = self.finish(self.start(".ci/run", **variables))
        self.assertRegex(output, "check +skipped")
        self.assertNotIn("ran with", output)

    def assert_fails(self, *flags: str, **variables: str) -> str:
        output = self.finish(self.start(".ci/run", *flags, **variables), status=1)
        self.assertNotIn("reached the end", output)
        return output

    def start_paused(self) -> subprocess.Popen[str]:
        """Starts a run, and returns once its group waits for the file `go`."""
        wait = "until [[ -e ~/go ]] || ((SECONDS > 600)); do sleep 0.05; done"
        process = self.start(".ci/run", DURING=f"touch ~/paused; {wait}; cat src/a")
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not (self.home / "paused").exists():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)
        (self.home / "paused").unlink()
        return process

    def test_a_pass_holds_for_other_files_times_and_paths(self) -> None:
        self.assert_runs()
        self.write("other", "2")
        self.write("src/ignored", "2")
        os.utime(self.checkout / "src/a", (1, 1))
        self.assert_skips()

        self.git("clone", ".", "../clone")
        shutil.rmtree(self.checkout)
        self.checkout = self.home / "clone"
        (self.home / "moved").mkdir()
        self.data = self.data.rename(self.home / "moved/data")
        self.assert_skips()

    def test_any_changed_input_runs_the_group(self) -> None:
        self.assert_runs()
        changes: dict[str, Callable[[], object]] = {
            "a file": lambda: self.write("src/a", "2"),
            "an untracked file": lambda: self.write("src/new file", "1"),
            "a mode": lambda: (self.checkout / "src/a").chmod(0o755),
            "a name": lambda: self.git("mv", "src/b", "src/c"),
            "a deleted file": lambda: (self.checkout / "src/c").unlink(),
            "outside data": lambda: self.write("../data/trace", "2"),
            "a script": lambda: self.write(".ci/helper", "1"),
            "a dotfile": lambda: self.write(".editorconfig", "1"),
        }
        for name, change in changes.items():
            with self.subTest(name):
                change()
                self.assert_runs()
        self.assert_skips()
        self.assert_runs(MACHINE="another compiler")
        self.assert_runs(CI_CACHE=str(self.home / "empty"))

    def test_some_groups_always_run(self) -> None:
        for _ in range(2):
            self.assert_runs("--all")
            self.assert_runs(INPUTS="")
            self.assertIn("reached the end", self.finish(self.start(".ci/check")))

    def test_an_input_that_does_not_exist_is_an_error(self) -> None:
        for missing in ["renamed", str(self.home / "renamed")]:
            self.assertIn("renamed", self.assert_fails(INPUTS=f"{missing} src"))

    def test_a_failure_stops_the_group_and_cancels_an_earlier_pass(self) -> None:
        self.assertRegex(self.assert_fails(DURING="false"), "check +FAILED")
        self.assert_runs()
        self.assert_fails("--all", DURING="false | cat")
        self.assert_runs()

    def test_an_interrupted_run_stops_its_jobs_and_records_no_pass(self) -> None:
        for interruption in [signal.SIGINT, signal.SIGTERM]:
            self.write("src/a", interruption.name)
            process = self.start_paused()
            process.send_signal(interruption)
            self.finish(process, status=-interruption)
            self.assert_runs()

    def test_a_second_run_and_an_edit_do_not_disturb_the_first(self) -> None:
        first = self.start_paused()
        self.write("src/a", "2")
        second = self.start(".ci/run", DURING="cat src/a")
        assert second.stdout
        self.assertIn("Waiting for another run", second.stdout.readline())
        self.write("../go", "")
        self.assertIn("1reached the end", self.finish(first))
        self.assertIn("2reached the end", self.finish(second))

    def test_the_snapshot_gives_new_times_to_changed_files_alone(self) -> None:
        snapshot = self.cache / "snapshot"
        self.assert_runs(DURING="touch src/ignored")
        for name in ["src/a", "src/b"]:
            os.utime(snapshot / name, (100, 100))
        os.utime(self.write("src/a", "2"), (1, 1))
        (self.checkout / "other").unlink()
        status = self.git("status", "--short")

        self.assert_runs()
        self.assertGreater((snapshot / "src/a").stat().st_mtime, 100)
        self.assertEqual((snapshot / "src/b").stat().st_mtime, 100)
        self.assertFalse((snapshot / "other").exists())
        self.assertFalse((snapshot / "src/ignored").exists())
        self.assertEqual(self.git("status", "--short"), status)

    def test_a_tool_is_installed_once_for_each_version(self) -> None:
        self.assert_fails(INSTALLER_STATUS="1")
        self.assertIn("micromamba create", self.assert_runs())
        self.assertNotIn("micromamba create", self.assert_runs("--all"))
        tools = (self.checkout / ".ci/tools.sh").read_text()
        self.write(".ci/tools.sh", tools + "conda_tools[buf]=buf=99\n")
        self.assertIn("ran with buf=99", self.assert_runs())

    def test_a_missing_tool_is_an_error(self) -> None:
        output = self.assert_fails(DURING="need no-such-tool")
        self.assertIn("no-such-tool is missing", output)

    def test_the_cache_is_pruned(self) -> None:
        self.assert_runs()
        build = self.write(str(self.cache / "target/build"), "x" * 3_000_000)
        old_tool = self.write(str(self.cache / "tools/old/installed"), "").parent
        os.utime(old_tool, (1, 1))
        self.assert_skips()
        self.assertTrue(build.exists())
        self.assertFalse(old_tool.exists())
        self.assert_skips(CI_CACHE_MIB="2")
        self.assertFalse(build.exists())
