"""From text to words, terms and counts."""
