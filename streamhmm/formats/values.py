"""A payload's or a file's value as a reading: a number, a symbol's key, or NaN for missing."""

import math
import re

from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR, reading_of
from streamhmm.formats.numbers import MEANT_AS_NUMBER, read_alone, unpadded
from streamhmm.formats.spellings import composed
from streamhmm.hmm.arrays import LARGEST

# `none` is a fair symbol, but `None` is how Python and ESPHome say that they have no reading.
MISSING_WORDS = frozenset({"", "nan", "null", "na", "n/a", "#n/a", "unavailable", "unknown"})
REMEMBERED_UNITS = 100_000

# Also a number behind a label, as in T=21.5; but not a name such as 1_single.
_NUMBER_LIKE = re.compile(
    rf"(?!\d+_[a-z])(?:{MEANT_AS_NUMBER})|=\s?-?\d|[\s:]-?\d+[.,]\d", re.IGNORECASE
)
_LINE_PROTOCOL = re.compile(r"[^\s=,]+(,\S+)? [^\s=]+=\S.* \d{10,19}$", re.MULTILINE)
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d")


class Unusable(ValueError):
    """Input that cannot be used. `code` labels the metric."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class ValueReader:
    def __init__(self, feed: Feed, longest_symbol: int) -> None:
        symbols = feed.model.emission.symbol_names if feed.model else ()
        self._known = {composed(symbol).casefold(): symbol for symbol in symbols}
        self._symbolic, self._longest = feed.symbolic, longest_symbol
        self._units: dict[tuple[str, int], str] = {}

    def read(self, given: object, spellings: dict[float, str], stream: str = "") -> float:
        """A symbol's spelling is noted in `spellings`.

        Without a `stream` it is from a file's column, which is known to hold words.
        """
        numeric = self._symbolic is False
        if isinstance(given, bool):
            return float(given) if numeric else self.read(str(given).lower(), spellings)
        if not isinstance(given, str):
            return _finite(given)
        word = given if given.isascii() and given.isalpha() else composed(unpadded(given))
        if (folded := word.casefold()) in self._known:
            word = self._known[folded]
        elif word == "None" or folded in MISSING_WORDS:
            return math.nan
        elif numeric or (_is_a_number(word) if stream and not self._symbolic else _is_plain(word)):
            return self.number(word, stream)
        elif len(word) > self._longest:
            reason = f"a symbol is longer than {self._longest} characters (limits.symbol_length)"
            raise Unusable("too_large", reason)
        elif not word.isprintable():
            raise Unusable("malformed", "the value holds characters that cannot be printed")
        if (key := reading_of(word)) >= SYMBOL_FLOOR:
            spellings.setdefault(key, word)
        return key

    def number(self, given: object, stream: str, column: int = 0) -> float:
        """A number, also from text or a flag; NaN for a missing one."""
        if not isinstance(given, str):
            return _finite(given)
        word = unpadded(given)
        if (folded := word.casefold()) == "none" or folded in MISSING_WORDS:
            return math.nan
        if folded in ("true", "false"):
            return float(folded == "true")
        if _is_plain(word):
            return _finite(float(word))
        try:
            value, unit = read_alone(word) or (None, "")
        except ValueError as error:
            raise Unusable("not_a_number", str(error)) from None
        if value is None:
            raise Unusable("not_a_number", f"expected a number, not {word!r:.60}{self._hint(word)}")
        if unit:
            if len(self._units) >= REMEMBERED_UNITS:
                self._units.clear()
            # 1.2 kW after 900 W is no fall.
            if unit != (usual := self._units.setdefault((stream, column), unit)):
                raise Unusable("not_a_number", f"{word!r:.60} is not in {usual}, as the others are")
        return _finite(value)

    def _hint(self, word: str) -> str:
        if _TIME.match(word):
            return "; a time is not a reading"
        if _LINE_PROTOCOL.match(word[:1000]):
            return "; InfluxDB's line protocol is not supported, so send JSON"
        is_open = self._symbolic is None
        return "; if it is a symbol, give the feed `learn: {family: categorical}`" * is_open


def _finite(given: object) -> float:
    if given is None:
        return math.nan
    if not isinstance(given, int | float):
        raise Unusable("not_a_number", f"expected a number, not {given!r:.60}")
    if abs(given) > LARGEST:
        raise Unusable("not_a_number", f"the value is infinite, or larger than {LARGEST:g}")
    return float(given)


def _is_a_number(word: str) -> bool:
    """Or is meant as one."""
    return (
        word.lower() in ("inf", "infinity")
        if word.isalpha()
        else _is_plain(word) or bool(_NUMBER_LIKE.search(word))
    )


def _is_plain(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return "_" not in word
