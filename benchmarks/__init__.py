"""Time gwasieve beside its peers: `python -m benchmarks --help`."""
