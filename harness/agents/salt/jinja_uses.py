"""Finds what a Jinja template uses in all its branches, with Jinja's own parser."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jinja2
import jinja2.lexer
import salt.utils.jinja
from jinja2 import nodes
from uses import UNKNOWN, Use


class Environment(jinja2.Environment):  # type: ignore[misc]
    """Splits a file into tokens once, for both its syntax tree and its plain text."""

    @lru_cache(maxsize=1)  # noqa: B019
    def tokens(self, source: str) -> list[tuple[int, str, str]]:
        return list(self.lex(source))

    def _tokenize(self, source: str, *_: Any, **__: Any) -> Any:
        tokens = self.lexer.wrap(iter(self.tokens(source)))
        return jinja2.lexer.TokenStream(tokens, None, None)


ENVIRONMENT = Environment(
    extensions=[
        "jinja2.ext.do",
        "jinja2.ext.loopcontrols",
        salt.utils.jinja.SerializerExtension,
    ]
)
GRAIN_FUNCTIONS = ("grains.get", "grains.item", "grains.has_value")


def path_of(node: nodes.Node) -> list[str]:
    """`salt['a.b']`, `salt.a.b` and `salt.get('a.b')` are all salt, a, b."""
    if isinstance(node, nodes.Name):
        return [node.name]
    if isinstance(node, nodes.Getattr):
        return [*path_of(node.node), node.attr]
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        return [*path_of(node.node), *str(node.arg.value).split(".")]
    if isinstance(node, nodes.Call) and (first := first_argument(node)):
        called = path_of(node.node)
        if called[1:] == ["get"]:
            return [called[0], *first.split(".")]
    return [UNKNOWN]


def first_argument(call: nodes.Call) -> str:
    is_known = call.args and isinstance(call.args[0], nodes.Const)
    return str(call.args[0].value) if is_known else ""


def of_node(node: nodes.Node) -> Iterator[tuple[str, str]]:
    if isinstance(node, nodes.Filter):
        yield "filters", node.name
    root, *rest = path_of(node) if not isinstance(node, nodes.Name) else [UNKNOWN]
    if root == "salt" and len(rest) == 2:
        yield "functions", ".".join(rest)
    elif root == "grains" and len(rest) == 1 and not hasattr(dict, rest[0]):
        yield "grains", rest[0]
    if isinstance(node, nodes.Call) and (first := first_argument(node)):
        called = ".".join(path_of(node.node))
        if called in (f"salt.{name}" for name in GRAIN_FUNCTIONS):
            yield "grains", first.split(":")[0]
        elif called == "salt.saltutil.runner":
            yield "runners", first


def in_template(source: str) -> Iterator[Use]:
    wanted = (nodes.Getattr, nodes.Getitem, nodes.Call, nodes.Filter)
    for node in ENVIRONMENT.parse(source).find_all(wanted):
        yield from (Use(kind, name, node.lineno) for kind, name in of_node(node))
