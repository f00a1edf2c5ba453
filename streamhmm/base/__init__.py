"""What every layer shares: time, topics, and documents that people write."""
