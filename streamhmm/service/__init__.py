"""The worker: its loop, its refit process and its metrics."""
