"""Keeping the results and forecasts that were published, and reading them back."""
