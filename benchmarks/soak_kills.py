"""Kill a loaded worker again and again, then check every result and alert that it published.

    python -m benchmarks.soak_kills

Most kills come at a random moment of a backlog; one in twenty each is aimed at a checkpoint, a
refit and a model swap. Pinned streams are compared with `streamhmm filter`, and all streams with
one uninterrupted replay of the run's journal. Any difference ends it with an AssertionError.
"""

import argparse
from pathlib import Path

from rich.progress import track

from tests.brokers import Mosquitto
from tests.other_brokers import Nats, RabbitMQ
from tests.service.kills import stamped_and_bare, trial

OTHERS = {"mosquitto": Mosquitto, "rabbitmq": RabbitMQ, "nats": lambda: Nats(ack_wait="1s")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--messages", type=int, default=3000, help="sent before each kill")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scratch", type=Path, default=Path(), help="where the store goes")
    parser.add_argument("--broker", choices=OTHERS, help="run the shorter trial on that one")
    arguments = parser.parse_args()

    if arguments.broker:
        with OTHERS[arguments.broker]() as other:
            sizes = arguments.kills, arguments.messages
            repeats = stamped_and_bare(other, *sizes, arguments.seed, arguments.scratch)
        print(
            f"Nothing lost, and with a timestamp nothing doubled; {repeats:,} doubled without one"
        )
        return
    with Mosquitto() as broker, trial(broker, arguments.seed, arguments.scratch) as run:
        aimed = {3: run.kill_in_a_checkpoint, 6: run.kill_in_a_swap, 9: run.kill_in_a_refit}
        for kill in track(range(arguments.kills), "Killing"):
            aimed.get(kill % 20, run.kill_at_random)(arguments.messages)
        results, alerts, models = run.check()
    print(
        f"{arguments.kills} kills, {run.messages:,} messages, at least {run.redelivered:,} "
        f"redelivered: all {results:,} results and {alerts:,} alerts exact, under {models} models"
    )


if __name__ == "__main__":
    main()
