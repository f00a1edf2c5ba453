"""Spreading independent work over the cores. Kernels release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np

from streamhmm.hmm.kernels.unrolling import WORTH_COMPILING
from streamhmm.hmm.series import START, Links

Job = TypeVar("Job")
Answer = TypeVar("Answer")
MOST_PARTS = 16


def each(work: Callable[[Job], Answer], jobs: Sequence[Job], rows: int) -> list[Answer]:
    """`work` on each job, in order; on threads if the data have enough `rows` to repay them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, numba.config.NUMBA_NUM_THREADS, len(jobs))
    if threads < 2 or rows < WORTH_COMPILING:
        return list(map(work, jobs))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))


def in_parts(work: Callable[[slice], Answer], links: Links) -> list[Answer]:
    """`work` on runs of whole sequences. The cuts ignore the cores, so sums come out the same."""
    parts, cuts = min(len(links) // (2 * WORTH_COMPILING), MOST_PARTS), [0]
    if parts > 1:
        starts = np.flatnonzero(links == START)
        nearest = np.searchsorted(starts, np.arange(parts) * len(links) // parts, side="right")
        cuts = np.unique(starts[nearest - 1]).tolist()
    return each(work, list(map(slice, cuts, [*cuts[1:], len(links)])), len(links))
