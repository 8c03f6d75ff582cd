"""Regenerate the tables of docs/results.md and its charts from the public corpora."""
