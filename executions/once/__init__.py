"""Once-keys, which let a step take effect at most once."""
