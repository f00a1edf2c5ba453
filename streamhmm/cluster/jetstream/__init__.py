"""NATS JetStream: partitions as links, and the leases and checkpoints that let them move."""
