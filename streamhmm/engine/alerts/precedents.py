"""Knowing a jump that has come twice before, such as a start-up spike."""

from streamhmm.hmm.kernels.compiling import inner
from streamhmm.hmm.kernels.layout import View, record

KEPT = 12
ALIKE = 0.25  # the most that two jumps may differ, as a share of the larger

JUMPS, _ = record(("count", "i8"), ("sizes", "f8", (KEPT,)))


@inner
def is_familiar(jumps: View, size: float) -> bool:
    alike = 0
    for i in range(min(jumps.count, KEPT)):
        alike += abs(size - jumps.sizes[i]) < ALIKE * max(abs(size), abs(jumps.sizes[i]))
    return alike >= 2


@inner
def remember_jump(jumps: View, size: float) -> None:
    jumps.sizes[jumps.count % KEPT] = size
    jumps.count += 1
