"""Asks Salt's loader why names that it used to list are missing."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

from loaders import loaders
from overrides import overrides

Explanation = dict[str, Any]


def sources(loader: Any, name: str) -> dict[str, str]:
    """The text of each file that could load under `name`, by its own name."""
    virtual = re.compile(
        rf"^__virtualname__ = [\"']{re.escape(name)}[\"']", re.MULTILINE
    )
    found = {}
    for own_name, (path, *_) in loader.file_mapping.items():
        file = Path(path) / "__init__.py" if Path(path).is_dir() else Path(path)
        text = file.read_text(errors="replace") if file.is_file() else ""
        if own_name == name or virtual.search(text):
            found[own_name] = text
    return found


def explain_module(loader: Any, name: str) -> Explanation:
    files = sources(loader, name)
    reasons = [loader.missing_modules.get(own) for own in dict.fromkeys([name, *files])]
    distinct = dict.fromkeys(str(reason) for reason in reasons if reason)
    return {"ships": bool(files), "reason": "; ".join(distinct) or None}


def explain_function(loader: Any, name: str) -> Explanation:
    module, function = name.split(".", 1)
    defined = re.compile(rf"^def {re.escape(function)}_?\(", re.MULTILINE)
    ships = any(defined.search(text) for text in sources(loader, module).values())
    return {"ships": ships, "reason": explain_module(loader, module)["reason"]}


def explain_extra(name: str) -> Explanation:
    folders = Path("/opt/saltstack/salt").glob(f"extras-*/{name}-*.dist-info")
    where = ", ".join(str(folder.parent) for folder in folders)
    python = "{}.{}".format(*sys.version_info)
    reason = f"it is in {where}, and Salt now runs on Python {python}"
    return {"ships": bool(where), "reason": reason}


def explain_override(loaded: dict[str, Any], name: str) -> Explanation:
    for each in overrides(loaded):
        if f"{each.kind}.{each.name}" == name:
            return {"ships": True, "reason": each.describe()}
    return {"ships": False, "reason": None}


def explain(missing: dict[str, list[str]]) -> dict[str, dict[str, Explanation]]:
    loaded = loaders()
    for loader in loaded.values():
        loader._load_all()
    ways: dict[str, Any] = {
        "modules": lambda name: explain_module(loaded["modules"], name),
        "states": lambda name: explain_module(loaded["states"], name),
        "functions": lambda name: explain_function(loaded["modules"], name),
        "extras": explain_extra,
        "overrides": lambda name: explain_override(loaded, name),
    }
    return {
        kind: {name: ways[kind](name) for name in names}
        for kind, names in missing.items()
        if kind in ways
    }


if __name__ == "__main__":
    output, sys.stdout = sys.stdout, sys.stderr
    json.dump(explain(json.load(sys.stdin)), output)
