"""The worker's HTTP interface, its dashboard, and reports made from the same pages."""
