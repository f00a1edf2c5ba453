"""`streamhmm fit`: files to sequences, and a report of how the fit went."""

from pathlib import Path
from typing import Any

import numpy as np

from streamhmm.cli.commands.options import FileOptions
from streamhmm.cli.loading import Loaded, load, note
from streamhmm.cli.output import progress_bar
from streamhmm.engine.ingest.observations import SYMBOL_FLOOR
from streamhmm.formats.frames import value_column
from streamhmm.hmm.learning.fit import fit
from streamhmm.hmm.model import HMM


def fit_files(
    files: list[Path],
    options: FileOptions,
    family: str | None,
    labels: str | None,
    start: Path | None,
    search: dict[str, Any],
) -> HMM:
    parts = [load(file, options, start, labels, learn={"family": family}) for file in files]
    feed = parts[0].feed
    symbolic = any(part.feed.symbolic or part.engine.symbols for part in parts)
    for file, part in zip(files, parts, strict=True):
        if part.feed.columns != feed.columns:
            raise ValueError(f"{file} does not have the columns of {files[0]}")
        if part.engine.symbols and not feed.symbolic and _has_numeric_stream(part):
            raise ValueError(f"{file}: one model cannot fit streams of numbers and of words")
    x, starts, times, known = map(
        np.concatenate, zip(*(_steps(p, symbolic) for p in parts), strict=True)
    )
    inputs = feed.inputs
    if start and feed.exported and not feed.exported.regime.emission.input_names and inputs:
        inputs, x = (), x[:, : feed.dimensions]  # they are its dynamics' alone
    with progress_bar() as bar:
        task = bar.add_task("Fitting", total=None)
        result = fit(
            x,
            np.diff(np.r_[np.flatnonzero(starts), len(x)]),
            family=family or ("regression" if inputs else None),
            start=feed.model if start else None,
            labels=known if labels else None,
            features=feed.features,
            inputs=inputs,
            times=times,
            progress=lambda: bar.advance(task),
            **search,
        )
    ending = {
        "converged": f"converged after {result.iterations} iterations",
        "max_iter": f"not converged after {result.iterations} iterations; raise --max-iter",
        "counted": "counted from the labels",
    }[result.stop_reason]
    model = result.model
    shape = f"{len(model.states)} {model.emission.family} states ({', '.join(model.states)})"
    note(f"{shape}, log-likelihood {result.log_likelihood:.4f}, {ending}")
    if result.ignored:
        note(f"ignored {result.ignored} lone readings far from all the others")
    return model


def _has_numeric_stream(part: Loaded) -> bool:
    streams, values = part.batch.stream, part.batch.values[:, 0]
    return bool(len(np.setdiff1d(streams[values < SYMBOL_FLOOR], streams[values >= SYMBOL_FLOOR])))


def _steps(part: Loaded, symbolic: bool) -> tuple[Any, ...]:
    """A file's observations, sequence starts, times and labels, with a row for every step."""
    series, places = part.series(())
    labels, words = np.full((2, len(series)), None)
    labels[places] = part.labels
    if symbolic:
        words[places] = value_column(
            part.batch.values, part.feed, True, part.engine.symbols
        ).to_list()
    return words if symbolic else series.values, series.starts, series.seconds, labels
