"""One name for a stream, however its accents are encoded."""

from collections.abc import Collection
from unicodedata import is_normalized, normalize

from streamhmm.engine.feeds import Feed


def composed(text: str) -> str:
    return normalize("NFC", text)


class Spellings:
    """New streams are named in NFC. One that is held in another form keeps its name."""

    def __init__(self, held: Collection[str]) -> None:
        self._held = held
        self._others = {composed(name): name for name in held if not is_normalized("NFC", name)}

    def of(self, name: str, feed: Feed) -> str:
        if name in self._held:
            return name
        if not is_normalized("NFC", feed.settings.topic + feed.suffix(1)):
            return name  # a name must go on matching the feed as it is written
        usual = composed(name)
        return usual if usual in self._held else self._others.get(usual, usual)
