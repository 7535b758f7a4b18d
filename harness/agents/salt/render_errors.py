"""Finds the file and line in Salt's messages on a tree that it cannot render."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

MINION_CACHE = re.compile(r"^/var/cache/salt/minion/files/[^/]+/")
JINJA = re.compile(r"\{%.*?%\}|\{#.*?#\}|(\{\{.*?\}\})", re.DOTALL)


def sls_file(root: str, name: str) -> str:
    stem = name.replace(".", "/")
    files = (Path(root, f"{stem}.sls"), Path(root, stem, "init.sls"))
    return next((str(file) for file in files if file.is_file()), f"salt://{stem}")


def line_of(file: str | None, identifier: str) -> int | None:
    """Where a state is declared, unless Jinja makes its id."""
    if not file or not Path(file).is_file():
        return None
    lines = Path(file).read_text(encoding="utf-8", errors="replace").split("\n")
    declared = re.compile(rf"""\s*(["']?){re.escape(identifier)}\1\s*:""")
    return next((at for at, line in enumerate(lines, 1) if declared.match(line)), None)


def yaml_line(file: str, message: str) -> int | None:
    """Salt drops a YAML error's line, which would be the rendered text's anyway.

    With its Jinja blanked out, the source gives the same error at its own line.
    """
    if not Path(file).is_file():
        return None
    blanked = JINJA.sub(
        lambda found: "x" * bool(found[1]) + "\n" * found[0].count("\n"),
        Path(file).read_text(encoding="utf-8", errors="replace"),
    )
    try:
        yaml.compose(blanked, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        if error.problem and error.problem_mark and error.problem in message:
            return int(error.problem_mark.line) + 1
    return None


def error_of(message: str, root: str) -> dict[str, Any]:
    file, line = None, re.search(r"[;,] line (\d+)", message)
    if cycle := re.search(r"'SLS': '([^']+)', 'ID': '([^']+)'", message):
        file = sls_file(root, cycle[1])
        return {"file": file, "line": line_of(file, cycle[2]), "message": message}
    if sls := re.search(r"SLS ['\[](?:[\w-]+:)?([^'\]]+)", message):
        file = sls_file(root, sls[1])
    elif re.search(r"top file", message, re.IGNORECASE):
        file = f"{root}/top.sls"
    # An error inside an imported file comes with that file's path and line.
    if imported := re.search(r"^ *(/\S+)\((\d+)\):$", message, re.MULTILINE):
        file = MINION_CACHE.sub(f"{root}/", imported[1])
        line = re.search(r"\((\d+)\):$", imported[0])
    return {
        "file": file,
        "line": int(line[1]) if line else file and yaml_line(file, message),
        "message": re.sub(r"render error:\s+", "render error: ", message),
    }


def errors_of(messages: list[str], tree: str, pillar: str) -> list[dict[str, Any]]:
    if messages and "Pillar failed to render" in messages[0]:
        # As a list, or as one text with a dash before each.
        each = messages[1:] or messages[0].split("\n- ")[1:] or messages
        return [error_of(message, pillar) for message in each]
    return [error_of(message, tree) for message in messages]
