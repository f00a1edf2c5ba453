"""From readings to the observations that are journalled."""
