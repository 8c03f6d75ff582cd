"""From input to encoded blocks, and the one way to compute over them."""
