"""`streamhmm import`: a file's rows, named as the live streams are, as requests to the worker."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from streamhmm.base.topics import matches
from streamhmm.cli.actions.publish import as_filter, template_columns, topics_of
from streamhmm.cli.actions.reimport import exported_readings
from streamhmm.cli.commands.options import FileOptions
from streamhmm.cli.loading import read
from streamhmm.cli.output import progress_bar
from streamhmm.cli.stores import asking
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Observations, Readings
from streamhmm.formats.decoder import Decoder
from streamhmm.formats.tables import distinct_streams, table_readings
from streamhmm.service.config.config import Config, load_config
from streamhmm.storage.requests import Import

ROWS_PER_REQUEST = 50_000  # so that live messages wait only briefly


def import_history(
    file: Path, options: FileOptions, template: str | None, data_dir: Path | None
) -> None:
    config = load_config(options.config, {"data_dir": data_dir})
    if config.cluster:
        raise ValueError("the servers choose each topic's partition, so use `streamhmm publish`")
    feeds = config.load_feeds()
    one_level = any("/" not in feed.settings.topic for feed in feeds)
    if template is None or (template == "{stream}" and not one_level):
        parts = exported_readings(file, options, config, feeds)
    else:
        feed = _feed_of(template, options, feeds)
        parts = [(feed, _readings(file, options, template, config, feeds, feed))]
    added = sum(_send(readings, feed, config) for feed, readings in parts)
    held = sum(len(readings.ts) for _, readings in parts) - added
    left = f"; {held:,} were held already, or are older than storage.history keeps"
    streams = f"{sum(len(readings.names) for _, readings in parts):,} streams"
    print(f"Imported {added:,} observations into {streams}{left if held else ''}")


def _feed_of(template: str, options: FileOptions, feeds: list[Feed]) -> Feed:
    chosen = [
        feed
        for feed in feeds
        if matches(feed.settings.topic, as_filter(template))
        or (options.stream and matches(feed.settings.topic, f"{template}/+"))
        if options.feed in (None, feed.settings.topic, feed.settings.name)
    ]
    if len(chosen) != 1:
        listed = ", ".join(feed.settings.name or feed.settings.topic for feed in chosen or feeds)
        problem = "several feeds; choose one with --feed" if chosen else "none of the feeds"
        raise ValueError(f"{template} matches {problem}: {listed}")
    return chosen[0]


def _send(readings: Readings, feed: Feed, config: Config) -> int:
    """Returns how many were new."""
    order = np.argsort(readings.source, kind="stable")
    rows = Observations(
        readings.source, readings.ts, np.zeros(len(order), np.uint8), readings.values
    )[order]
    # Cut between streams, since each one's newest rows decide which of the rest are kept.
    firsts = np.searchsorted(rows.stream, np.unique(rows.stream[::ROWS_PER_REQUEST])).tolist()
    identity, added = (feed.settings.topic, feed.settings.name, feed.columns), 0
    with asking(config) as ask, progress_bar() as bar:
        for span in bar.track(
            list(map(slice, firsts, [*firsts[1:], None])), description="Importing"
        ):
            part = rows[span]
            names, part.stream = (
                readings.names[part.stream[0] : part.stream[-1] + 1],
                part.stream - part.stream[0],
            )
            added += int(ask(Import(identity, list(names), part.to_bytes(), readings.symbols)))
    return added


def _readings(
    file: Path, options: FileOptions, template: str, config: Config, feeds: list[Feed], feed: Feed
) -> Readings:
    settings, columns = feed.settings, template_columns(template)
    if options.timezone:
        settings = settings.model_copy(update={"timezone": options.timezone})
    # Where the payload carries the identity, a column does here, and it follows the topic.
    identity = [*filter(None, options.stream or [settings.stream])] if settings.stream else []
    streams = [*columns, *identity] if columns else ()
    table = read(file, options, replace(feed, settings=settings), streams)
    if table.ts is None:
        raise ValueError(f"{file}: history needs a time for each row; name the column with --time")
    if table.values.width != feed.dimensions:
        raise ValueError(f"the feed takes {feed.dimensions} values, not {table.values.width}")
    keys, source = distinct_streams(table)
    in_topic = len(columns) if identity else table.streams.width
    topics, topic_of = topics_of(replace(table, streams=table.streams[:, :in_topic]), template)
    decoder, names = Decoder(feeds, config.limits, matches), []
    for key, first in zip(keys, np.unique(source, return_index=True)[1], strict=True):
        topic = topics[topic_of[first]]
        suffixes = [suffix for reader, suffix in decoder.route(topic) if reader.feed is feed]
        if not suffixes or config.output.owns(topic):
            raise ValueError(
                f"{topic} does not match the feed {settings.topic}; nothing was imported"
            )
        if identity and not key[in_topic:]:
            raise ValueError(
                f"the feed names streams by `{settings.stream}`; give that column with --stream"
            )
        names.append("/".join([topic + suffixes[0], *key[in_topic:]]))
    return table_readings(table, names, source, feed, config.limits)
