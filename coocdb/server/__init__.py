"""The HTTP service and its explorer page. Needs the `serve` extra."""
