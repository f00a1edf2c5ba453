"""Getting alerts to people: who is owed which, what is muted, and sending them."""
