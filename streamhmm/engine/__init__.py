"""Many streams: observations in, results and alerts out. No sockets, disk or clock."""
