"""How symbols are spelled, for as long as some stream has had them."""

from collections import Counter
from collections.abc import Iterable, Mapping

from streamhmm.engine.state.rows import NONE


class Symbols:
    def __init__(
        self,
        spellings: dict[float, str] | None = None,
        used: Mapping[int, list[float]] | None = None,
    ) -> None:
        """`used` has each stream's. Format 1 did not say whose they were, so those are NONE's."""
        self.spellings = spellings or {}
        self.used = {row: set(keys) for row, keys in (used or {}).items()}
        self._users = Counter(key for keys in self.used.values() for key in keys)

    def has(self, row: int, key: float) -> bool:
        return key in self.used.get(row, ())

    def add(self, row: int, key: float, spelling: str) -> None:
        self.spellings.setdefault(key, spelling)
        self._users[key] += not self.has(row, key)
        self.used.setdefault(row, set()).add(key)

    def release(self, row: int) -> None:
        for key in self.used.pop(row, ()):
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key], self.spellings[key]

    def of(self, rows: Iterable[int]) -> dict[float, str]:
        keys = (key for row in (*rows, NONE) for key in self.used.get(row, ()))
        return {key: self.spellings[key] for key in keys}
