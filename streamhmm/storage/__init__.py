"""The journal, checkpoints, history and model versions on disk."""
