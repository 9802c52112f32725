"""Benchmarks. `python -m ops.bench --help` lists them."""
