"""Brokers behind one small protocol: receive, acknowledge, publish."""
