"""What operators ask of a running worker, by command or over HTTP."""
