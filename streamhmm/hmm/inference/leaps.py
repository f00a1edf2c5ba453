"""Crossing a long gap in one move, so that it costs no more than one step."""

from typing import NamedTuple

import numpy as np

from streamhmm.hmm.kernels.compiling import Floats, Ints, inlined
from streamhmm.hmm.series import LINK_STEPS, STEP, Links


class Chain(NamedTuple):
    initial: Floats
    moves: Floats  # from `moves_of`, flat


@inlined
def move(moves: Floats, link: int, states: int) -> Floats:
    """A link's matrix, flat; a single step's for one that is neither a step nor a leap."""
    return moves[np.uint64((link - STEP if link > STEP else 0) * states * states) :]


def moves_of(transition: Floats, links: Links) -> Floats:
    """For each kind of link from STEP on, the transition matrix over its steps."""
    if not len(links) or (longest := int(links.max())) <= STEP:
        return transition[None]
    moves = np.zeros((longest + 1 - STEP, *transition.shape))
    kinds = np.union1d(links[links > STEP], [STEP])
    moves[kinds - STEP] = _powers(np.tile(transition, (len(kinds), 1, 1)), LINK_STEPS[kinds])
    return moves


def single_steps(transition: Floats, pairs: Floats) -> Floats:
    """From the weight of each pair of states at the ends of each kind of link, that at each step.

    Over n steps it is Σ Aᵐ X Aⁿ⁻¹⁻ᵐ with A transposed, which is a corner of [[A, X], [0, A]]ⁿ.
    """
    if len(pairs) == 1:
        return np.asarray(pairs[0])
    states, kinds = len(transition), np.flatnonzero(pairs.any(axis=(1, 2)))
    blocks = np.zeros((len(kinds), 2 * states, 2 * states))
    blocks[:, :states, :states] = blocks[:, states:, states:] = transition.T
    blocks[:, :states, states:] = pairs[kinds]
    return np.asarray(_powers(blocks, LINK_STEPS[STEP + kinds])[:, :states, states:].sum(axis=0))


def _powers(matrices: Floats, exponents: Ints) -> Floats:
    """Each to its own power, by repeated squaring."""
    powers = np.broadcast_to(np.eye(matrices.shape[1]), matrices.shape)
    for bit in range(int(exponents.max(initial=0)).bit_length()):
        powers = np.where((exponents >> bit & 1)[:, None, None], powers @ matrices, powers)
        matrices = matrices @ matrices
    return powers
