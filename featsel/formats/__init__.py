"""A file for each input format: bytes to records."""
