"""The bands family, and the baseline that it measures readings against."""
