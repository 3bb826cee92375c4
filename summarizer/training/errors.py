class TrainingError(ValueError):
    """The data cannot be trained or measured on. The message says what to change."""
