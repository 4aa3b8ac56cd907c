"""Benchmarks. Run one as `tools/run python -m tools.<name> --help`."""
