"""Keeps the values of a minion's pillar out of a report."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

# These hide nothing, and are common words of any message.
SWITCHES = ("yes", "no", "on", "off", "true", "false", "none")


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value, by its path as pillar.get takes it."""
    if isinstance(value, (dict, list, tuple)) and value:
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        for key, inner in entries:
            yield from leaves(inner, f"{path}:{key}" if path else str(key))
    else:
        yield path, value


class Mask:
    def __init__(self, *pillars: Any) -> None:
        words: set[str] = set()
        for path, value in leaves(list(pillars)):
            is_text = isinstance(value, str) or type(value) is int and value > 999
            # Salt keeps its messages on a pillar that does not render in the pillar.
            if is_text and ":_errors:" not in path:
                for line in str(value).splitlines():
                    # A serializer may have escaped it.
                    escaped = line.encode("unicode_escape").decode()
                    forms = (line, escaped.replace('"', '\\"'), line.replace("'", "''"))
                    words.update(form.strip() for form in forms)
        # A short value is masked only as a whole word, or no text would be left.
        patterns = [
            re.escape(word) if len(word) > 5 else rf"(?<!\w){re.escape(word)}(?!\w)"
            for word in sorted(words, key=len, reverse=True)
            if re.search(r"\w", word) and word.lower() not in SWITCHES
        ]
        self.pattern = re.compile("|".join(patterns) or "(?!)")

    def __call__(self, text: str) -> str:
        return self.pattern.sub("***", text)

    def over(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """States or errors, with their free texts masked."""
        free = ("comment", "changes", "message")
        return [
            {key: self(value) if key in free else value for key, value in each.items()}
            for each in entries
        ]
