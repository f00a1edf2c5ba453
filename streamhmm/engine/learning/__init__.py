"""Refits: making a job of a stream's history, fitting candidates, and testing them."""
