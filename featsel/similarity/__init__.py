"""A file for each similarity: its weights, its index, and how it explains a match."""
