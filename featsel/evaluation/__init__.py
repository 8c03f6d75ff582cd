"""Splits, metrics, significance and the report."""
