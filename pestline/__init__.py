"""The command line, the demo and the HTTP service: wiring, with no rules of its own."""
