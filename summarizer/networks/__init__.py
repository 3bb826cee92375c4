"""The networks: one for frames, one for the choice among them."""
