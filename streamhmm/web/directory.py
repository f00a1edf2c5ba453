"""Finding streams by name, and putting them in order."""

import heapq
from collections.abc import Set

SORTED_AT_ONCE = 2000  # one sort holds the interpreter lock throughout, and a merge does not


class Directory:
    """It sorts again only when the names have changed."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._sorted: list[str] = []

    def find(self, names: list[str], search: str, alerting: Set[str]) -> list[str]:
        """The names that hold every word of `search`: those alerting first, then by name."""
        if names != self._names:
            starts = range(0, len(names), SORTED_AT_ONCE)
            runs = [sorted(names[at : at + SORTED_AT_ONCE]) for at in starts]
            self._names, self._sorted = names, [name for name in heapq.merge(*runs) if name]
        found = self._sorted
        for word in set(search.casefold().split()):
            found = [name for name in found if word in name.casefold()]
        if not alerting:
            return found
        return [n for n in found if n in alerting] + [n for n in found if n not in alerting]
