"""Lists what the files of a tree use of Salt, without running any of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from config_uses import in_settings
from jinja_text import guarded_lines, without_jinja
from jinja_uses import in_template
from state_uses import in_states
from uses import UNKNOWN, Use, documents

DUNDERS = {
    "__grains__": "grains",
    "__runner__": "runners",
    "__salt__": "functions",
    "__states__": "states",
    "__utils__": "utils",
}
# Renderers that leave the file's own text as Jinja and YAML.
READABLE = {"jinja", "yaml", "json", "yamlex", "gpg", "nacl", "aws_kms", "pass"}
PROSE = (".md", ".rst", ".adoc")
JINJA = re.compile(r"\{[{%#]")
LARGEST = 1 << 20


def in_python(source: str) -> Iterator[Use]:
    tree = list(ast.walk(ast.parse(source)))
    tested = {
        node.left.value
        for node in tree
        if isinstance(node, ast.Compare) and isinstance(node.left, ast.Constant)
        if isinstance(node.ops[0], (ast.In, ast.NotIn))
    }
    for node in tree:
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
            kind, key = DUNDERS.get(node.value.id), node.slice
            if kind and isinstance(key, ast.Constant):
                yield Use(kind, str(key.value), node.lineno, key.value in tested)


def renderers(source: str) -> list[str]:
    first = source.partition("\n")[0]
    if not first.startswith("#!") or first.startswith("#!/"):
        return ["jinja", "yaml"]
    return [part.split()[0] for part in first[2:].split("|") if part.strip()]


@dataclass
class Scan:
    files: int = 0
    uses: list[dict[str, Any]] = field(default_factory=list)
    # What could not be read, so that a use in it would go unseen.
    unscanned: list[dict[str, Any]] = field(default_factory=list)

    def add_folder(self, root: Path, is_pillar: bool) -> None:
        for file in sorted(filter(Path.is_file, root.rglob("*"))):
            parts = file.relative_to(root).parts
            if any(part.startswith(".") for part in parts[:-1]) or file.suffix in PROSE:
                continue
            self.files += 1
            if file.suffix != ".sls" and file.stat().st_size > LARGEST:
                continue
            source = file.read_text("utf-8-sig", "replace")
            is_module = file.suffix == ".py" and parts[0].startswith("_")
            try:
                if is_module:
                    self.add(file, list(in_python(source)))
                elif file.suffix == ".sls":
                    self.add_sls(file, source, is_pillar)
                elif JINJA.search(source):
                    self.add_template(file, source)
            except (SyntaxError, jinja2.TemplateSyntaxError) as error:
                # Any other file may be one that is served as it is.
                if is_module or file.suffix in (".sls", ".jinja", ".j2"):
                    self.give_up(file, error.lineno, "it cannot be parsed")

    def add(self, file: Path, uses: list[Use], guarded: set[int] | None = None) -> None:
        for use in dict.fromkeys(uses):
            is_guarded = use.guarded or use.line in (guarded or ())
            self.uses.append(
                {**use._asdict(), "file": str(file), "guarded": is_guarded}
            )

    def give_up(self, file: Path, line: int | None, why: str) -> None:
        self.unscanned.append({"file": str(file), "line": line, "message": why})

    def add_template(self, file: Path, source: str) -> set[int]:
        uses = list(in_template(source))
        guarded = guarded_lines(source)
        self.add(file, uses, guarded)
        return guarded

    def add_sls(self, file: Path, source: str, is_pillar: bool) -> None:
        pipe = renderers(source)
        self.add(file, [Use("renderers", name, 1) for name in pipe])
        if pipe[:1] == ["py"]:
            return self.add(file, list(in_python(source)))
        if not READABLE.issuperset(pipe):
            return self.give_up(file, 1, f"it is written for {'|'.join(pipe)}")
        plain, guarded = source, set[int]()
        if "jinja" in pipe and JINJA.search(source):
            guarded, plain = self.add_template(file, source), without_jinja(source)
        if file.name == "top.sls":
            return None
        found, left_out = documents(plain)
        for document in found:
            uses = in_settings(document, "pillar") if is_pillar else in_states(document)
            self.add(file, list(uses), guarded)
        lines = plain.split("\n")
        for line in left_out:
            # A name of Salt's has a dot in it.
            if "." in lines[line - 1].replace(f"{UNKNOWN}.", ""):
                self.give_up(file, line, "this line is YAML only once Jinja has run")
        return None
