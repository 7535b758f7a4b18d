"""Collects Salt's deprecation warnings, each with the file that caused it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import salt.state
import salt.utils.versions
import salt.version
from render_errors import sls_file


class Deprecations:
    def __init__(self, tree: str) -> None:
        self.found: list[dict[str, Any]] = []
        self.file: str | None = None
        warn_until, call = salt.utils.versions.warn_until, salt.state.State.call

        def noting(version: Any, message: str, *args: Any, **kwargs: Any) -> None:
            self.note(version, message)
            warn_until(version, message, *args, **kwargs)

        def in_its_file(state: Any, low: Any, *args: Any, **kwargs: Any) -> Any:
            with self.within(sls_file(tree, low.get("__sls__", ""))):
                return call(state, low, *args, **kwargs)

        # Python's own warning has neither the release nor the state.
        salt.utils.versions.warn_until = noting
        salt.state.State.call = in_its_file

    @contextmanager
    def within(self, file: str) -> Iterator[None]:
        outer, self.file = self.file, file
        try:
            yield
        finally:
            self.file = outer

    def note(self, version: Any, message: str) -> None:
        # The scan reports a move to an extension, with its line.
        if self.file is None or "saltext." in message:
            return
        if isinstance(version, str):
            version = salt.version.SaltStackVersion.from_name(version).major
        release = getattr(version, "info", version)
        release = release[0] if isinstance(release, (tuple, list)) else release
        said = " ".join(message.replace("{version}", str(release)).split())
        entry = {"file": self.file, "message": f"to be removed in {release}: {said}"}
        if entry not in self.found:
            self.found.append(entry)
