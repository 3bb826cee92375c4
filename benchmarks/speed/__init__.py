"""How long lusnode takes, beside the published prototype and beside each stage's floor."""
