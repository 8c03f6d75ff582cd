"""The case base, the nearest-neighbour join and its explanations."""
