"""Several workers sharing the partitions of a set of feeds, on NATS JetStream."""

from importlib.util import find_spec

if not find_spec("nats"):
    raise ValueError('a cluster needs the NATS client: pip install "streamhmm[nats]"')
