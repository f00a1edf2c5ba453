"""Emission families: how each state produces observations. One file a family."""
