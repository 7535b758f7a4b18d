"""Reads the text between a template's tags, and the `if` tags that guard it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from jinja_uses import ENVIRONMENT
from uses import UNKNOWN

VERSION_WORDS = ("saltversion", "saltversioninfo", "test.version", "salt_version")
# After one of these, a tag's content is no longer part of the file's own output.
CAPTURES = ("load_yaml", "load_json", "load_text")


def tags(source: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each run of text and each tag, with its first line, its kind and its words."""
    start, kind, words = 1, "", list[str]()
    for line, token, value in ENVIRONMENT.tokens(source):
        if token == "data":
            yield line, token, [value]
        elif token in ("block_begin", "variable_begin"):
            start, kind, words = line, token, []
        elif token in ("block_end", "variable_end"):
            yield start, kind, words
        elif token != "whitespace":
            words.append(value.strip("'\""))


class Lines:
    """Text that stays on the lines of its source, although tags strip line ends."""

    def __init__(self, count: int) -> None:
        self.all, self.at = [""] * count, 0

    def write(self, line: int, text: str) -> None:
        first, *rest = text.split("\n")
        if not self.all[self.at].strip():
            self.start(line, self.all[self.at])
        self.all[self.at] += first
        for offset, part in enumerate(rest, 1):
            self.start(line + offset, part)

    def start(self, line: int, text: str) -> None:
        self.at = line - 1
        self.all[self.at] = text


def without_jinja(source: str) -> str:
    """The text of all branches, one after another."""
    lines, is_captured = Lines(source.count("\n") + 2), False
    # For each open `if`, how the line that it interrupts began.
    beginnings: list[str] = []
    for line, kind, words in tags(source):
        if kind != "block_begin":
            if not is_captured:
                lines.write(line, words[0] if kind == "data" else UNKNOWN)
        elif words[0] in (*CAPTURES, "endload"):
            is_captured = words[0] in CAPTURES
        elif words[0] == "if":
            beginnings.append(lines.all[lines.at])
        elif words[0] == "endif":
            beginnings.pop()
        elif (
            words[0] in ("elif", "else") and beginnings and lines.all[lines.at].strip()
        ):
            if lines.at < line - 1:
                lines.start(line, beginnings[-1])
            else:
                lines.write(line, UNKNOWN)
    # An expression on a line of its own writes YAML that only Jinja knows.
    return "\n".join(it if it.replace(UNKNOWN, "").strip() else "" for it in lines.all)


def guarded_lines(source: str) -> set[int]:
    """Those behind a test of Salt's version, or of which functions it has."""
    guarded: set[int] = set()
    of_version = set(VERSION_WORDS)
    # For each open `if`, the line from which it guards.
    guards: list[int | None] = []
    for line, kind, words in tags(source):
        is_test = kind != "data" and (
            ("in", "salt") in pairwise(words)
            or any(it in of_version or it.startswith("salt_version.") for it in words)
        )
        if is_test and "if" in words[1:]:
            guarded.add(line)
        if kind != "block_begin":
            continue
        if words[0] == "if":
            guards.append(line if is_test else None)
        elif words[0] == "elif" and is_test:
            guards[-1] = guards[-1] or line
        elif words[0] == "endif" and (start := guards.pop()):
            guarded.update(range(start, line + 1))
        elif words[0] == "set" and is_test:
            of_version.add(words[1])
    return guarded
