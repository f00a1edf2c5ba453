"""The Python API against hmmlearn and dynamax, on one thread and in float64.

    python -m benchmarks.inference

Each ratio is the faster peer's median time over ours, after checking that the answers agree.
Compilation is not timed. hmmlearn cannot filter, so its forward pass stands in.
"""

import os

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import argparse
import itertools
import logging
import statistics
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import inference as dynamax
from threadpoolctl import threadpool_limits

from streamhmm import HMM, fit
from tests.peers import peer_of

jax.config.update("jax_enable_x64", True)
QUERIES = ("filter", "smooth", "viterbi", "likelihood", "em")
EMISSIONS = ("gaussian", "gaussian 8", "poisson", "categorical")
SHAPES = ((1, 200_000), (2000, 100))
SYMBOLS = 20
Calls = dict[str, Callable[[], Any]]


def random_model(kind: str, k: int) -> HMM:
    rng = np.random.default_rng(k)
    emission = {
        "gaussian": {"means": 2.0 * np.arange(k), "sds": rng.uniform(1, 2, k)},
        "gaussian 8": {
            "features": list("abcdefgh"),
            "means": rng.normal(size=(k, 8)),
            "sds": rng.uniform(1, 2, (k, 8)),
        },
        "poisson": {"rates": 2 + 3.0 * np.arange(k)},
        "categorical": {
            "symbols": list(range(SYMBOLS)),
            "probabilities": rng.dirichlet(np.ones(SYMBOLS), k),
        },
    }[kind]
    return HMM.from_dict(
        {
            "states": list(range(k)),
            "initial": np.full(k, 1 / k),
            "transition": 0.8 * np.eye(k) + 0.2 * rng.dirichlet(np.ones(k), k),
            "emission": {"family": kind.split()[0], **emission},
        }
    )


def ours(model: HMM, x: np.ndarray, lengths: np.ndarray) -> Calls:
    return {
        "filter": lambda: model.filter(x, lengths),
        "smooth": lambda: model.smooth(x, lengths),
        "viterbi": lambda: model.decode(x, lengths),
        "likelihood": lambda: model.log_likelihood(x, lengths),
        "em": lambda: fit(x, lengths, start=model, max_iter=1, priors=None).model.transition,
    }


def with_hmmlearn(model: HMM, x: np.ndarray, lengths: np.ndarray) -> Calls:
    peer, table = partial(peer_of, model, implementation="scaling"), x.reshape(len(x), -1)
    return {
        "filter": lambda: peer().score(table, lengths) and None,
        "smooth": lambda: peer().predict_proba(table, lengths),
        "viterbi": lambda: peer().decode(table, lengths)[1],
        "likelihood": lambda: peer().score(table, lengths),
        "em": lambda: peer().fit(table, lengths).transmat_,
    }


def with_dynamax(model: HMM, x: np.ndarray, lengths: np.ndarray) -> Calls:
    """Its inference functions, jitted together with the emission, over equal sequences."""
    emission, k = model.emission, len(model.states)
    batch = jnp.asarray(x.reshape(len(lengths), lengths[0], -1))

    def log_likelihoods(y: Any) -> Any:
        if emission.family == "categorical":
            return jnp.log(emission.probabilities.T)[y[:, 0]]
        if emission.family == "poisson":
            return jax.scipy.stats.poisson.logpmf(y, emission.rates)
        means, sds = emission.means.reshape(k, -1), emission.sds.reshape(k, -1)
        return jax.scipy.stats.norm.logpdf(y[:, None], means, sds).sum(axis=2)

    def each(query: Callable[..., Any], ys: Any) -> Any:
        chain = jnp.asarray(model.initial), jnp.asarray(model.transition)
        return jax.vmap(lambda y: query(*chain, log_likelihoods(y)))(ys)

    def em(ys: Any) -> Any:
        posterior = each(dynamax.hmm_two_filter_smoother, ys)
        weights, y = posterior.smoothed_probs.reshape(-1, k), ys.reshape(len(x), -1)
        moments = (
            jax.nn.one_hot(y[:, 0], SYMBOLS) if emission.symbol_names else jnp.hstack([y, y * y])
        )
        moves = posterior.trans_probs.sum(axis=0)
        return moves / moves.sum(axis=1, keepdims=True), weights.T @ moments / weights.sum(axis=0)[
            :, None
        ]

    queries = {
        "filter": lambda ys: [each(dynamax.hmm_filter, ys).filtered_probs.reshape(-1, k)],
        "smooth": lambda ys: [each(dynamax.hmm_smoother, ys).smoothed_probs.reshape(-1, k)],
        "viterbi": lambda ys: [each(dynamax.hmm_posterior_mode, ys).ravel()],
        "likelihood": lambda ys: [each(dynamax.hmm_filter, ys).marginal_loglik.sum()],
        "em": em,
    }
    return {
        name: lambda jitted=jax.jit(query): jax.block_until_ready(jitted(batch))[0]  # noqa: B008
        for name, query in queries.items()
    }


def seconds(call: Callable[[], Any]) -> float:
    """Of processor time, so that a peer's hidden threads count."""
    started = time.process_time()
    call()
    return time.process_time() - started


def compare(model: HMM, x: np.ndarray, lengths: np.ndarray, runs: int) -> dict[str, float]:
    own, peers = (
        ours(model, x, lengths),
        [f(model, x, lengths) for f in (with_dynamax, with_hmmlearn)],
    )
    ratios = {}
    for query in QUERIES:
        expected, best = own[query](), np.inf
        for peer in peers:
            started = time.process_time()
            answer, first = peer[query](), time.process_time() - started
            if query == "viterbi":  # paths may tie
                scores = [
                    model.path_log_probability(x, np.asarray(p), lengths)
                    for p in (answer, expected)
                ]
                np.testing.assert_allclose(*scores, rtol=1e-9)
            elif answer is not None:
                np.testing.assert_allclose(np.asarray(answer), expected, rtol=1e-6, atol=1e-7)
            if first < 1.5 * best:  # else it is plainly the slower peer
                best = min(best, statistics.median(seconds(peer[query]) for _ in range(runs)))
        ratios[query] = best / statistics.median(seconds(own[query]) for _ in range(runs))
    return ratios


def online_ratio(steps: int = 50_000) -> float:
    model = random_model("gaussian", 4)
    x, live = model.sample(steps, seed=0)[0].tolist(), model.online()
    means, sds, transition, belief = (
        model.emission.means,
        model.emission.sds,
        model.transition,
        model.initial,
    )

    def plain() -> None:
        nonlocal belief
        for value in x:
            belief = (belief @ transition) * np.exp(-0.5 * ((value - means) / sds) ** 2) / sds
            belief /= belief.sum()

    def stepped() -> None:
        for value in x:
            live.step(value)

    theirs, own = (statistics.median(seconds(loop) for _ in range(5)) for loop in (plain, stepped))
    np.testing.assert_allclose(live.belief, belief)
    return theirs / own


def two_core_ratios() -> list[float]:
    model = random_model("gaussian", 8)
    x = model.sample(1_000_000, seed=0)[0]
    jobs = (
        lambda: model.smooth(x, np.full(1000, 1000)),
        lambda: fit(x[:100_000], family="gaussian", states=8, max_iter=15),
    )

    def wall_seconds(job: Callable[[], Any], cores: set[int]) -> float:
        os.sched_setaffinity(0, cores)
        # The first runs on a core also pay for memory that the machine has not touched before.
        return statistics.median(timeit.repeat(job, number=1, repeat=17)[8:])

    return [wall_seconds(job, {0}) / wall_seconds(job, {0, 1}) for job in jobs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int, nargs="+", default=[2, 4, 16, 64])
    parser.add_argument("--emissions", nargs="+", default=EMISSIONS, choices=EMISSIONS)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    threadpool_limits(1)
    print("Two cores against one: sequences {:.2f}x, restarts {:.2f}x".format(*two_core_ratios()))
    os.sched_setaffinity(0, {0})
    print(f"{'':32}" + "".join(f"{query:>11}" for query in QUERIES))
    found: list[float] = []
    for k, kind, (count, length) in itertools.product(
        arguments.states, arguments.emissions, SHAPES
    ):
        model = random_model(kind, k)
        x = model.sample(count * length, seed=1)[0]
        x = x.astype(np.int64) if kind == "categorical" else x
        ratios = compare(model, x, np.full(count, length), arguments.runs).values()
        found += ratios
        case = f"K={k} {kind}, {count} × {length}"
        print(f"{case:32}" + "".join(f"{ratio:10.1f}x" for ratio in ratios), flush=True)
    print(f"Geometric mean {statistics.geometric_mean(found):.1f}x, lowest {min(found):.1f}x")
    print(f"online().step against plain numpy: {online_ratio():.1f}x")


if __name__ == "__main__":
    main()
