"""Files on any scheme, and folders that change whole or not at all."""
