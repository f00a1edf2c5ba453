"""Several workers sharing the partitions of a set of feeds, on NATS JetStream."""
