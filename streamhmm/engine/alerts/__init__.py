"""Deciding that something is wrong with a stream, and saying so once."""
