"""Payloads and files to observations; results to JSON and tables."""
