"""What comes next: the forecasters that look several steps ahead, and what bounds them."""
