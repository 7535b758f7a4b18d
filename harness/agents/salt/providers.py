"""Whether the installed Salt has a name: it loads, it only ships, or it is absent."""

from __future__ import annotations

import ast
import re
from functools import cache
from pathlib import Path
from typing import Any

import salt.loader

# For each kind, its folder in Salt and the word by which extensions register it.
FOLDERS = {
    "executors": ("executors", "executor"),
    "functions": ("modules", "module"),
    "modules": ("modules", "module"),
    "renderers": ("renderers", "render"),
    "returners": ("returners", "returner"),
    "runners": ("runners", "runner"),
    "tops": ("tops", "top"),
}
VIRTUAL_NAME = re.compile(
    rb"^__virtual(?:name__\b.*?= *|_aliases__ *= *[(\[])[\"'](\w+)", re.MULTILINE
)


@cache
def top_level(file: Path) -> dict[str, ast.AST]:
    """What a module binds, each name with its definition or its value."""
    try:
        body = list(ast.parse(file.read_bytes()).body)
    except SyntaxError:
        return {}
    found: dict[str, ast.AST] = {}
    for node in body:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found.update((ast.unparse(name), node.value) for name in node.targets)
        elif isinstance(node, ast.ImportFrom):
            found.update((name.asname or name.name, node) for name in node.names)
        elif isinstance(node, (ast.If, ast.Try)):
            body += node.body
    return found


def constants(node: ast.AST | None) -> list[Any]:
    inside = ast.walk(node) if node else ()
    return [each.value for each in inside if isinstance(each, ast.Constant)]


def defines(file: Path, function: str) -> bool:
    names = top_level(file)
    return function in names or function in constants(names.get("__func_alias__"))


def needs(file: Path) -> list[str]:
    """The functions that a state module looks for before it loads."""
    virtual = top_level(file).get("__virtual__")
    return [
        str(node.left.value)
        for node in (ast.walk(virtual) if virtual else ())
        if isinstance(node, ast.Compare) and isinstance(node.left, ast.Constant)
        if ast.unparse(node.comparators[0]) == "__salt__"
    ]


class Providers:
    def __init__(self, opts: dict[str, Any], loaders: dict[str, Any]) -> None:
        self.opts, self.loaders = opts, {**loaders, "functions": loaders["modules"]}
        self.indexes: dict[str, dict[str, list[Path]]] = {}

    def index(self, kind: str) -> dict[str, list[Path]]:
        """The files that could load under each name."""
        folder, tag = FOLDERS.get(kind, (kind, kind))
        if folder not in self.indexes:
            index = self.indexes[folder] = {}
            for place in map(Path, salt.loader._module_dirs(self.opts, folder, tag)):
                for file in [*place.glob("*.py"), *place.glob("*/__init__.py")]:
                    virtual = map(bytes.decode, VIRTUAL_NAME.findall(file.read_bytes()))
                    for name in {self.own_name(file), *virtual}:
                        index.setdefault(name, []).append(file)
        return self.indexes[folder]

    @staticmethod
    def own_name(file: Path) -> str:
        return file.parent.name if file.stem == "__init__" else file.stem

    def files(self, kind: str, name: str) -> list[Path]:
        module, _, function = name.partition(".")
        files = self.index(kind).get(module, [])
        return [file for file in files if not function or defines(file, function)]

    def load(self, kind: str, name: str) -> tuple[bool, str | None]:
        """Whether it loads, and if not, the loader's reasons.

        Only its own files are tried. Asked for a missing name, the loader tries all.
        """
        loader, module = self.loaders[kind], name.partition(".")[0]
        own_names = [self.own_name(file) for file in self.files(kind, module)]
        for own in own_names:
            if own in loader.file_mapping and own not in loader.loaded_files:
                loader._load_module(own)
        if any(name in (key, key.partition(".")[0]) for key in loader._dict):
            return True, None
        reasons = (loader.missing_modules.get(own) for own in [module, *own_names])
        return False, "; ".join(dict.fromkeys(map(str, filter(None, reasons)))) or None

    def lacks(self, kind: str, name: str) -> str | None:
        """The function without which a state that still ships can never load."""
        wanted = [needs(file) for file in self.files(kind, name) if kind == "states"]
        has_none = all(
            each and not any(self.files("functions", need) for need in each)
            for each in wanted
        )
        return wanted[0][0] if wanted and has_none else None

    def status(self, kind: str, name: str) -> dict[str, Any]:
        module = name.partition(".")[0]
        if kind in self.loaders and self.files(kind, module):
            loads, reason = self.load(kind, name)
            if loads:
                return {"provided": "loads"}
        else:
            reason = None
        if lacked := self.lacks(kind, name):
            return {"provided": "absent", "reason": f"it needs {lacked}, which is gone"}
        if not self.files(kind, name):
            return {"provided": "absent"}
        return {"provided": "ships", "reason": reason}

    def deprecation(self, kind: str, name: str) -> str | None:
        """For a module that has announced its move to an extension."""
        for file in self.files(kind, name):
            if said := constants(top_level(file).get("__deprecated__")):
                return (
                    f"{name.partition('.')[0]} will be removed in {said[0]}; "
                    f"use the extension saltext-{said[1]}"
                )
        return None
