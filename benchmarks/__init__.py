"""Timings and quality scores beside the peers: `python -m benchmarks --help`."""
