"""Finds the states and functions that the YAML of a state or reactor file names."""

from __future__ import annotations

import re
from collections.abc import Iterator

import yaml
from config_uses import of_job
from uses import UNKNOWN, Use, items, names, pairs, text, use

REACTIONS = {
    "caller": "functions",
    "cmd": "functions",
    "local": "functions",
    "runner": "runners",
    "wheel": "wheel",
}
# The states whose `name` is itself something of Salt's.
NAMED = {
    "beacon.present": "beacons",
    "loop.until": "functions",
    "loop.until_no_eval": "functions",
    "module.run": "functions",
    "module.wait": "functions",
    "module.watch": "functions",
    "salt.function": "functions",
    "salt.runner": "runners",
    "salt.wheel": "wheel",
}
SLOT = re.compile(r"__slot__:salt:(\w+\.\w+)")


def of_named(kind: str, identifier: yaml.Node, body: yaml.Node) -> Iterator[Use]:
    # module.run also takes its functions as arguments of their own.
    named = [node for node in names(body) if "." in text(node)]
    for wanted in ("beacon_module", "names", "name"):
        values = (value for key, value in pairs(body) if text(key) == wanted)
        named = named or [node for value in values for node in names(value)]
    for node in named or [identifier]:
        yield from use(kind, node)


def of_argument(name: str, value: yaml.Node) -> Iterator[Use]:
    if name in ("onlyif", "unless"):
        for key, function in pairs(value):
            yield from use("functions", function) if text(key) == "fun" else ()
    elif name in ("serializer", "formatter"):
        yield from use("serializers", value, text(value).lower())
    for item in [*items(value), *(inner for _, inner in pairs(value))]:
        if slot := SLOT.match(text(item)):
            yield from use("functions", item, slot[1])


def of_state(identifier: yaml.Node, key: yaml.Node, body: yaml.Node) -> Iterator[Use]:
    name = text(key)
    first, _, rest = name.partition(".")
    if "." in rest and UNKNOWN not in rest:
        yield from use(REACTIONS[first], key, rest) if first in REACTIONS else ()
        return
    if not rest:
        is_list = isinstance(body, yaml.SequenceNode)
        function = next(filter(text, items(body)), None) if is_list else None
        name = f"{name}.{text(function)}" if function else UNKNOWN
    yield from use("states", key, name)
    if name in NAMED:
        yield from of_named(NAMED[name], identifier, body)
    elif name == "schedule.present":
        yield from of_job(body, "functions")
    for argument, value in pairs(body):
        yield from of_argument(text(argument), value)


def in_states(document: yaml.Node) -> Iterator[Use]:
    for identifier, states in pairs(document):
        if text(identifier) == "extend":
            yield from in_states(states)
        elif text(identifier) in ("include", "exclude"):
            continue
        elif isinstance(states, yaml.MappingNode):
            for key, body in pairs(states):
                yield from of_state(identifier, key, body)
        elif isinstance(states, yaml.SequenceNode):
            # Arguments that a branch has parted from their state.
            for argument, value in pairs(states):
                yield from of_argument(text(argument), value)
        elif "." in text(states):
            yield from of_state(identifier, states, yaml.SequenceNode("", []))
