"""MQTT topics as NATS subjects, and the patterns by which the servers partition them."""

import re
from collections.abc import Iterable

from streamhmm.base.topics import disjoint, overlap

KEYED_LEVELS = 12  # beneath a `#`; topics that differ only deeper share a partition
_SPECIAL = re.compile(r"[\s.*>]")


def subject_of(topic: str) -> str:
    """As the servers' MQTT listener converts it. Wildcards are converted too."""
    special = {"": "/", "+": "*", "#": ">"}
    return ".".join([special.get(level, level) for level in topic.split("/")])


def topic_of(subject: str) -> str:
    if "/" not in subject:
        return subject.replace(".", "/")
    # From 2.10 on, servers accept a dot in a topic, and write it as two slashes.
    return "/".join(
        "" if token == "/" else token.replace("//", ".") for token in subject.split(".")
    )


def escape(topic: str) -> str:
    """Percent-encode what NATS would take for something else."""
    return _SPECIAL.sub(lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), topic)


def patterns(filters: Iterable[str]) -> list[str]:
    """Disjoint filters for the same topics, with a `+` for each level that a `#` stood for.

    A server can make a partition key of single levels only.
    """
    spelled: list[str] = []
    for filter in sorted(filters):
        if filter.endswith("/#"):
            deeper = [filter[:-2] + "/+" * depth for depth in range(KEYED_LEVELS + 1)]
            spelled += [*deeper, f"{deeper[-1]}/+/#"]
        else:
            spelled.append(filter)
    return sorted(disjoint(spelled))


def check_routable(filters: list[str], prefixes: list[str]) -> None:
    """The servers take the feeds' topics out of ordinary routing, so those must not be our own."""
    for topic in (*filters, *prefixes):
        if found := re.search(r"[\s.*>$]|\{\{", topic):
            raise ValueError(f"in a cluster, a topic cannot hold {found[0]!r}, as {topic!r} does")
    for filter in filters:
        if filter[0] in "+#" or filter.partition("/")[0] == "_INBOX":
            raise ValueError(
                f"in a cluster, a feed must name its first level, as in plant/#; {filter!r} would "
                "take the servers' own traffic too"
            )
        for prefix in prefixes:
            if overlap(filter, f"{prefix}/#"):
                raise ValueError(
                    f"in a cluster, the feed {filter} cannot overlap the output {prefix}/#"
                )
