"""Asks Salt's loader why names that it used to list are missing."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from loaders import loaders
from overrides import overrides
from providers import Providers

Explanation = dict[str, Any]


def explain_module(providers: Providers, kind: str, name: str) -> Explanation:
    status = providers.status(kind, name)
    return {"ships": status["provided"] != "absent", "reason": status.get("reason")}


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
    providers = Providers(loaded["modules"].opts, loaded)
    ways: dict[str, Any] = {
        "modules": lambda name: explain_module(providers, "modules", name),
        "states": lambda name: explain_module(providers, "states", name),
        "functions": lambda name: explain_module(providers, "functions", name),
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
