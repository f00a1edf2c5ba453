"""One topic of a joined feed: its payloads, as readings of one feature of a vector."""

import math

from streamhmm.base.topics import filled
from streamhmm.engine.feeds import Feed
from streamhmm.engine.settings import FeedSettings, LearnSettings, Limits
from streamhmm.formats.payloads import PayloadReader, RowBuffer, check_name
from streamhmm.formats.values import Unusable


class PartReader:
    """It stands where a `PayloadReader` would."""

    def __init__(self, position: int, feed: Feed, feature: str, limits: Limits) -> None:
        settings = feed.settings
        part = settings.join[feature]
        self.position, self.feed, self.filter = position, feed, part.filter
        self._feature, self._limits = feed.features.index(feature), limits
        self._template = part.topic
        alone = FeedSettings(
            topic=part.filter,
            value=part.value,
            time=part.time or settings.time,
            timezone=settings.timezone,
            learn=LearnSettings(family="gaussian"),  # so that a word is refused
        )
        self._reader = PayloadReader(position, Feed(alone), limits, channels=False)

    def read(
        self, topic: str, payload: bytes, message: int, now: int, rows: RowBuffer
    ) -> list[Unusable]:
        name = filled(self.feed.settings.name or "", self._template, topic)
        check_name(name, self._limits)
        problems = self._reader.read(name, payload, message, now, own := RowBuffer())
        rows.runs += own.runs
        rows.ts += own.ts
        for value in own.values:
            rows.values += [
                value if d == self._feature else math.nan for d in range(self.feed.dimensions)
            ]
        return problems
