"""Any input as one DataFrame."""
