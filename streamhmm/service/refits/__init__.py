"""Running refits beside the data path."""
