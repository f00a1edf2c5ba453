"""An embedded broker and simulated feeds, for trying the worker out."""
