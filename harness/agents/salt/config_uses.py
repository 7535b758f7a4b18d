"""Finds the modules that Salt's configuration, or pillar data, names.

config_uses.py master: prints those of the master's configuration as JSON.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from uses import Use, documents, items, names, pairs, text, use

# The options that a minion also reads from its pillar, with the kind that they name.
IN_PILLAR = {"beacons": "beacons", "engines": "engines", "mine_functions": "functions"}
OPTIONS = {
    **IN_PILLAR,
    "cache": "cache",
    "event_return": "returners",
    "ext_job_cache": "returners",
    "ext_pillar": "pillar",
    "external_auth": "auth",
    "fileserver_backend": "fileserver",
    "master_job_cache": "returners",
    "master_tops": "tops",
    "module_executors": "executors",
    "return": "returners",
    "roster": "roster",
}
# An entry under one of these keys is an alias, and names its real module there.
ALIASES = ("beacon_module", "engine_module", "mine_function")


def of_option(kind: str, value: yaml.Node) -> Iterator[Use]:
    settings = {text(key): inner for key, inner in pairs(value)}
    for name in names(value):
        inner = pairs(settings[text(name)]) if text(name) in settings else []
        real = next((node for key, node in inner if text(key) in ALIASES), name)
        for each in text(real).split(","):
            yield from use(kind, real, each.strip())


def of_job(job: yaml.Node, kind: str) -> Iterator[Use]:
    for key, value in pairs(job):
        named = {"function": kind, "returner": "returners"}.get(text(key))
        for item in items(value):
            yield from use(named, item) if named else ()


def in_settings(document: yaml.Node, role: str) -> Iterator[Use]:
    """`role` is master, minion or pillar."""
    options = IN_PILLAR if role == "pillar" else OPTIONS
    for key, value in pairs(document):
        if text(key) in options:
            yield from of_option(options[text(key)], value)
        elif text(key) == "schedule":
            for _, job in pairs(value):
                yield from of_job(job, "runners" if role == "master" else "functions")
        elif role != "pillar":
            drivers = (node for name, node in pairs(value) if text(name) == "driver")
            yield from (found for node in drivers for found in use("sdb", node))


def in_configuration(role: str) -> list[dict[str, Any]]:
    folder = Path("/etc/salt")
    files = [folder / role, *sorted(folder.glob(f"{role}.d/*.conf"))]
    return [
        {**found._asdict(), "file": str(file)}
        for file in files
        if file.is_file()
        for document in documents(file.read_text("utf-8-sig", "replace"))[0]
        for found in in_settings(document, role)
    ]


if __name__ == "__main__":
    json.dump(in_configuration(sys.argv[1]), sys.stdout)
