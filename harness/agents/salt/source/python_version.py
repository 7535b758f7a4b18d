"""Prints the Python of a release's official packages: python_version.py SOURCE VERSION

The CI file that sets it is not in the sdist. The changelog announces a change within a
series, and the lock files show which Pythons a release knows.
"""

import re
import sys
from pathlib import Path

# The minor version of Python 3 that a series began with.
FIRST_PYTHON = {3006: 10, 3007: 10, 3008: 14}


def choose(series: int, changelog: str, locked: list[int]) -> int:
    """Returns a minor version of Python 3, out of those that have a lock file."""
    # A changelog also holds entries merged from older series, newest first.
    announced = re.search(
        rf"onedir Python from \S+ to 3\.(\d+)\S* on the {series}\.x branch", changelog
    )
    wanted = int(announced[1]) if announced else FIRST_PYTHON.get(series)
    return wanted if wanted is not None and wanted in locked else max(locked)


def main() -> None:
    source, version = Path(sys.argv[1]), sys.argv[2]
    locked = [
        int(lock.parent.name.removeprefix("py3."))
        for lock in source.glob("requirements/static/pkg/py3.*/linux.*")
    ]
    changelog = (source / "pkg/debian/changelog").read_text(encoding="utf-8")
    print(f"3.{choose(int(version.split('.')[0]), changelog, locked)}")


if __name__ == "__main__":
    main()
