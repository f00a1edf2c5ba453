"""What the engine remembers, and the form in which that is stored."""
