"""Segments of cases, filters and the top k."""
