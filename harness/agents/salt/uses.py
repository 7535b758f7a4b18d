"""What a file uses of Salt, and the means to find it in YAML."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import yaml

# Stands for a value that only Jinja knows.
UNKNOWN = "__jinja__"
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Use(NamedTuple):
    # The name of one of Salt's loaders, or "grains" or "filters".
    kind: str
    name: str
    line: int | None
    # It stands behind a test of Salt's version, or of what Salt has loaded.
    guarded: bool = False


def text(node: yaml.Node | None) -> str:
    return str(node.value) if isinstance(node, yaml.ScalarNode) else ""


def items(node: yaml.Node) -> list[yaml.Node]:
    """The items of a list. One value stands for a list of one."""
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def pairs(node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    """The keys and values of a mapping, or of a list of mappings."""
    maps = (item for item in items(node) if isinstance(item, yaml.MappingNode))
    return [pair for each in maps for pair in each.value]


def names(node: yaml.Node) -> list[yaml.Node]:
    """Salt takes a list of names both as plain items and as the keys of mappings."""
    plain = [item for item in items(node) if text(item)]
    return plain + [key for key, _ in pairs(node)]


def use(kind: str, node: yaml.Node, name: str | None = None) -> Iterator[Use]:
    """If Jinja computes the function, the module alone counts."""
    module, _, function = (name or text(node)).partition(".")
    if module.isidentifier() and UNKNOWN not in module:
        is_known = function.isidentifier() and UNKNOWN not in function
        whole = f"{module}.{function}" if is_known else module
        yield Use(kind, whole, node.start_mark.line + 1)


def documents(source: str) -> tuple[list[yaml.Node], list[int]]:
    """The YAML of a file, and the lines that had to be left out.

    With all branches of its Jinja side by side, a file need not be valid. It is then
    cut into pieces, at its top-level entries and wherever the parser stops.
    """
    try:
        return list(yaml.compose_all(source, Loader=LOADER)), []
    except yaml.YAMLError:
        lines = source.split("\n")
    starts = [at for at, line in enumerate(lines) if line[:1] not in " \t-#]}"]
    pieces = list(zip([0, *starts], [*starts, len(lines)]))
    found, left_out = [], []
    while pieces:
        start, end = pieces.pop()
        filled = [at for at in range(start, end) if lines[at].split("#")[0].strip()]
        if not filled:
            continue
        # A piece from the middle of an entry gets a key above it.
        head = f"{UNKNOWN}:\n" if start and lines[filled[0]][0] in " -" else ""
        piece = "\n" * (start - bool(head)) + head + "\n".join(lines[start:end])
        try:
            found += list(yaml.compose_all(piece, Loader=LOADER))
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            last = max(mark.line if mark else end, filled[0])
            culprit = max(at for at in filled if at <= last)
            if culprit == filled[0]:
                left_out.append(culprit + 1)
                pieces.append((culprit + 1, end))
            else:
                pieces += [(start, culprit), (culprit, end)]
    return found, sorted(left_out)
