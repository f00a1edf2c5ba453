"""The engine, for Python programs."""
