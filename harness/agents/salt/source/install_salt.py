"""Installs a release or its locked libraries: install_salt.py salt|libraries SOURCE PYTHON

Prints a note for each pin that had to be relaxed.
"""

import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# Official packages hold these beside the lock file's libraries. The bounds serve
# releases that state none, whose code still needs pkg_resources.
INSTALLERS = {"pip": "pip<24", "setuptools": "setuptools<69", "wheel": "wheel<0.46"}


def requirements(path: Path) -> list[str]:
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("-")]


def name_of(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    return re.sub(r"[._]", "-", name).lower()


def installers(lock: list[str], constraints: list[str]) -> list[str]:
    """Returns requirements for the installers that the lock file leaves out."""
    wanted = []
    for name, fallback in INSTALLERS.items():
        if name not in map(name_of, lock):
            stated = [line for line in constraints if name_of(line) == name]
            wanted += stated or [fallback]
    return wanted


def build_constraints(lock: list[str]) -> list[str]:
    """Holds build tools back for the sdists that newer ones reject."""
    if any(line.startswith("pyyaml==5.") for line in lock):
        return ["cython<3", "setuptools<69"]
    return []


def uv_install(python: Path, wanted: list[str], build_with: list[str]) -> str | None:
    """Returns uv's complaint if it fails."""
    # Optimising timelib's generated parser would take half of the whole build's time.
    environment = dict(os.environ, UV_CACHE_DIR="/build/cache/uv", CPPFLAGS="-O0 -g0")
    if index := os.environ.get("PIP_INDEX_URL"):
        environment["UV_DEFAULT_INDEX"] = index
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as constraints:
        constraints.write("\n".join(build_with))
        constraints.flush()
        result = subprocess.run(
            [
                *("/opt/tools/bin/uv", "pip", "install", "--no-deps", "--no-config"),
                f"--python={python}",
                f"--python-platform={platform.machine()}-manylinux_2_28",
                f"--build-constraints={constraints.name}",
                *wanted,
            ],
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    sys.stderr.write(result.stderr)
    return result.stderr if result.returncode else None


def install_libraries(python: Path, lock: list[str], extra: list[str]) -> None:
    """Installs the lock file, with the nearest older release for a pin that is gone."""
    relaxed: dict[str, str] = {}
    wanted = lock
    while complaint := uv_install(python, wanted + extra, build_constraints(lock)):
        gone = re.search(r"no\s+version\s+of\s+([\w.-]+)\S*==([\w.]*\w)", complaint)
        if not gone or gone[1] in relaxed:
            sys.exit("the release's locked libraries do not install")
        name, pin = gone.groups()
        relaxed[name] = pin
        wanted = [
            line.replace("==", "<", 1) if name_of(line) == name else line
            for line in wanted
        ]
    for name, pin in relaxed.items():
        query = f"import importlib.metadata as m; print(m.version({name!r}))"
        used = subprocess.check_output([python, "-c", query], text=True).strip()
        print(f"{name} {used} in place of the pinned {pin}, which the index lacks")


def main() -> None:
    source, python = Path(sys.argv[2]), Path(sys.argv[3])
    locks = source / "requirements/static/pkg" / python.name.replace("python", "py")
    lock = requirements(locks / "linux.lock") or requirements(locks / "linux.txt")
    constraints = requirements(source / "requirements/constraints.txt")
    if sys.argv[1] == "libraries":
        install_libraries(python, lock, installers(lock, constraints))
    elif uv_install(python, [str(source)], build_constraints(lock)):
        sys.exit("Salt's own build fails")


if __name__ == "__main__":
    main()
