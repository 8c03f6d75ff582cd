"""Blocks of documents, and the one way to sum a kernel over them."""
