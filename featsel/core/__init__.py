"""Pure kernels over blocks of documents. Nothing here knows Spark."""
