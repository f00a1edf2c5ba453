"""Finding streams, and putting them in order. All of it runs on the query thread."""

import heapq
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamhmm.hmm.kernels.compiling import Floats, Ints
from streamhmm.service.census import Census

SORTED_AT_ONCE = 2000  # one sort holds the interpreter lock throughout, and a merge does not
SORTS = ("alert", "name", "state", "risk", "heard")
_STROKED = str.maketrans("øłđħı", "oldhi")  # Unicode does not take these apart


@dataclass(frozen=True)
class Wanted:
    """Which streams, and in what order."""

    search: str = ""
    sort: str | None = None
    reverse: bool = False
    alert: str | None = None  # "any", "none" or a kind
    state: str | None = None
    risk: float | None = None  # the least
    heard_after: int | None = None
    heard_before: int | None = None

    @property
    def needs_risks(self) -> bool:
        return self.sort == "risk" or self.risk is not None


def folded(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(_STROKED)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


class Directory:
    """It sorts the names again only when they have changed."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._folded: list[str] = []
        self._places: dict[str, int] = {}
        self._by_name = np.zeros(0, np.int64)

    def find(
        self, censuses: Sequence[Census], wanted: Wanted, risks: Sequence[Floats] = ()
    ) -> list[str]:
        """`risks` go with the censuses, if they are needed. Ties are in order of name."""
        self._index([name for census in censuses for name in census.names])
        if not len(found := self._matching(wanted.search)):
            return []
        heard = np.concatenate([census.heard for census in censuses])
        keys: dict[str, NDArray[np.number]] = {"heard": -heard, "alert": -self._urgency(censuses)}
        kept = np.ones(len(self._names), bool)
        if wanted.alert:
            kind = None if wanted.alert in ("any", "none") else wanted.alert
            kept &= (self._urgency(censuses, kind) > 0) != (wanted.alert == "none")
        if wanted.state or wanted.sort == "state":
            names = sorted({name for one in censuses for name in one.state_names()}, key=folded)
            codes = {name: code for code, name in enumerate(names)}
            keys["state"] = np.concatenate([census.states(codes) for census in censuses])
            if wanted.state:
                kept &= keys["state"] == codes.get(wanted.state, len(codes))
        if wanted.needs_risks:
            keys["risk"] = -np.concatenate(risks)
            if wanted.risk is not None:
                kept &= -keys["risk"] >= wanted.risk
        if wanted.heard_after is not None:
            kept &= heard >= wanted.heard_after
        if wanted.heard_before is not None:
            kept &= heard < wanted.heard_before
        found = self._sorted(found[kept[found]], keys, wanted)
        return [self._names[place] for place in found.tolist()]

    def _sorted(self, found: Ints, keys: dict[str, NDArray[np.number]], wanted: Wanted) -> Ints:
        if wanted.sort == "name":
            return found[::-1] if wanted.reverse else found
        key = keys[wanted.sort or "alert"][found]
        found = found[np.argsort(-key if wanted.reverse else key, kind="stable")]  # NaN goes last
        if not wanted.sort and (search := folded(wanted.search.strip())):
            ending, names = f"/{search}", (self._folded[place] for place in found.tolist())
            distance = [(name != search) + (not f"/{name}".endswith(ending)) for name in names]
            found = found[np.argsort(distance, kind="stable")]
        return found

    def _index(self, names: list[str]) -> None:
        if names == self._names:
            return
        self._names, self._folded = names, [folded(name) for name in names]
        self._places = {name: place for place, name in enumerate(names) if name}
        places, key = list(self._places.values()), self._folded.__getitem__
        starts = range(0, len(places), SORTED_AT_ONCE)
        runs = [sorted(places[at : at + SORTED_AT_ONCE], key=key) for at in starts]
        self._by_name = np.fromiter(heapq.merge(*runs, key=key), np.int64)

    def _matching(self, search: str) -> Ints:
        """The places of the names that hold every word, in order of name."""
        found = self._by_name
        for word in set(folded(search).split()):
            found = found[np.array([word in self._folded[p] for p in found.tolist()], bool)]
        return found

    def _urgency(self, censuses: Sequence[Census], kind: str | None = None) -> Ints:
        """2 with a critical alert open, 1 with another, and otherwise 0."""
        urgency = np.zeros(len(self._names), np.int64)
        for alert in (alert for census in censuses for alert in census.alerts):
            if kind in (None, alert.kind) and (place := self._places.get(alert.stream)) is not None:
                urgency[place] = max(urgency[place], 1 + (alert.severity == "critical"))
        return urgency
