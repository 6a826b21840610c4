"""Checks that Unity finds a .meta file for all that it sees of the C# SDK, and no others."""

import argparse
import re
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from processes import ROOT

PACKAGE = ROOT / "sdks/csharp"


def assets(folder: Path) -> Iterator[Path]:
    """Unity skips names that start with a dot or end with a tilde."""
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and not path.name.endswith("~"):
            yield path
            if path.is_dir():
                yield from assets(path)


def problems(write: bool) -> Iterator[str]:
    # Samples are copied into a project with their .meta files.
    seen = [*assets(PACKAGE), *assets(PACKAGE / "Samples~")]
    guids: set[str] = set()
    for path in seen:
        meta = Path(f"{path}.meta")
        if path.suffix == ".meta":
            if not path.with_suffix("").exists():
                yield f"{path} describes nothing"
        elif path.suffix in {".dll", ".csproj"} or path.name in {"bin", "obj"}:
            yield f"{path} is in Unity's sight"
        elif meta.exists():
            guid = re.search(r"^guid: ([0-9a-f]{32})$", meta.read_text(), re.MULTILINE)
            if not guid or guid[1] in guids:
                yield f"{meta} has no GUID of its own"
            else:
                guids.add(guid[1])
        elif write:
            folder = "folderAsset: yes\n" if path.is_dir() else ""
            meta.write_text(f"fileFormatVersion: 2\nguid: {uuid.uuid4().hex}\n{folder}")
        else:
            yield f"{meta} is missing; --write adds it"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="add the missing ones")
    sys.exit("\n".join(problems(parser.parse_args().write)) or 0)
