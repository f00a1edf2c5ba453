"""What an operator can do to a stream: the entries for it, and their effect."""
