"""featsel beside its peers, and at growing sizes. Run `python -m scripts.benchmark --help`."""
