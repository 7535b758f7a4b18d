"""Finds whose code answers to each name that a tree's `_modules` and `_states` claim.

overrides.py list: the names for which the tree's own code is loaded.
overrides.py audit: JSON with each file that cannot be imported, and a note on each other.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loaders import loaders

SYNCED = Path("/var/cache/salt/minion/extmods")


@dataclass
class Override:
    kind: str
    name: str
    file: Path
    # The file whose functions a call by that name gets.
    winner: Path | None
    # An exception, or the module's own words if it declined to load.
    reason: object

    @property
    def loads(self) -> bool:
        return self.winner == self.file

    def describe(self) -> str:
        own = f"the tree's _{self.file.relative_to(SYNCED)}"
        if self.loads:
            return f"{self.kind}: {self.name} is {own}"
        if isinstance(self.reason, BaseException):
            why = f"cannot be imported ({type(self.reason).__name__}: {self.reason})"
        else:
            why = f"is not loaded ({self.reason or 'another is found first'})"
        instead = self.winner and f"; the built-in {self.winner.name} has its name"
        return f"{self.kind}: {self.name}: {own} {why}{instead or ''}"


def claimed_name(file: Path) -> str:
    text = file.read_text(errors="replace")
    named = re.search(r"^__virtualname__\b.*= *[\"'](\w+)[\"']", text, re.MULTILINE)
    return named[1] if named else file.stem


def winner(loader: Any, name: str) -> Path | None:
    """Tries the files in the order in which a call by that name would."""
    for candidate in loader._iter_files(name):
        if candidate not in loader.loaded_files:
            loader._load_module(candidate)
        for key, function in loader._dict.items():
            if key.startswith(f"{name}."):
                # A decorated function's own globals are its decorator's.
                return Path(sys.modules[function.__module__].__file__ or "")
    return None


def overrides(by_kind: dict[str, Any]) -> Iterator[Override]:
    for kind, loader in by_kind.items():
        for file in sorted((SYNCED / kind).glob("[!_]*.py")):
            name = claimed_name(file)
            found = winner(loader, name)
            if file.stem not in loader.loaded_files:
                loader._load_module(file.stem)
            reason = loader.missing_modules.get(file.stem)
            yield Override(kind, name, file, found, reason)


def main(mode: str) -> str:
    found = list(overrides(loaders()))
    if mode == "list":
        return "".join(f"{each.kind}.{each.name}\n" for each in found if each.loads)
    broken = [each for each in found if isinstance(each.reason, BaseException)]
    return json.dumps(
        {
            "problems": [each.describe() for each in broken],
            "notes": [each.describe() for each in found if each not in broken],
        }
    )


if __name__ == "__main__":
    output, sys.stdout = sys.stdout, sys.stderr
    output.write(main(sys.argv[1]))
