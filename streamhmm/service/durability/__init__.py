"""Commit, recover and checkpoint, and tell a redelivery from news."""
