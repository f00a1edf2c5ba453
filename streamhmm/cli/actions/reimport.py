"""What `streamhmm export` wrote, as each feed's readings: its `stream` has the live names."""

from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from streamhmm.base.topics import matches
from streamhmm.cli.commands.options import FileOptions
from streamhmm.cli.loading import note, read_copy
from streamhmm.engine.feeds import Feed
from streamhmm.engine.ingest.observations import Readings
from streamhmm.formats.decoder import Decoder
from streamhmm.formats.files.reader import Selection, read_table
from streamhmm.formats.files.unpacking import on_disk
from streamhmm.formats.tables import distinct_streams, of_streams, table_readings
from streamhmm.service.config.config import Config


def exported_readings(
    file: Path, options: FileOptions, config: Config, feeds: list[Feed]
) -> list[tuple[Feed, Readings]]:
    decoder, parts = Decoder(feeds, config.limits, matches), []
    with TemporaryDirectory(prefix="streamhmm-") as scratch:
        copy = on_disk(file, Path(scratch))
        owners = {name: _owner(name, decoder) for name in _names(file, copy, options)}
        for name, owner in owners.items():
            if (owner is None or config.output.owns(name)) and options.feed is None:
                raise ValueError(f"no feed has a stream {name!r}; give its topic with --topic")
        for feed in feeds:
            own = [name for name, owner in owners.items() if owner is feed]
            if not own or options.feed not in (None, feed.settings.topic, feed.settings.name):
                continue
            value = options.value or list(feed.features or ["value"])
            flags = replace(options, value=value, time=options.time or "ts", stream=["stream"])
            zone = {"timezone": options.timezone or feed.settings.timezone}
            zoned = replace(feed, settings=feed.settings.model_copy(update=zone))
            table = of_streams(read_copy(file, copy, flags, zoned), own)
            for line in table.notes:
                note(line)
            keys, source = distinct_streams(table)
            names = [name for (name,) in keys]
            parts.append((feed, table_readings(table, names, source, feed, config.limits)))
    if not parts:
        raise ValueError(f"{file} has no stream of the feed {options.feed}")
    return parts


def _names(file: Path, copy: Path, options: FileOptions) -> list[str]:
    only = Selection(["stream"], "ts", [""], symbols=(), sheet=options.sheet)
    try:
        table = read_table(file, replace(only, encoding=options.encoding), copy)
    except ValueError as error:
        raise ValueError(f"{error}. Unless `export` wrote the file, give --topic") from None
    return table.values.to_series().drop_nulls().unique(maintain_order=True).to_list()


def _owner(name: str, decoder: Decoder) -> Feed | None:
    """A name is a topic, the feed's suffix, and then any identity from the payload."""
    for topic in reversed(list(accumulate(name.split("/"), "{}/{}".format))):
        for reader, suffix in decoder.route(topic):
            stem = topic + suffix
            if name.startswith(f"{stem}/") if reader.feed.settings.stream else name == stem:
                return reader.feed
    return None
