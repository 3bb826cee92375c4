"""Active learning: which few samples to ask a person about."""
