"""The Spark ML stages and their storage."""
