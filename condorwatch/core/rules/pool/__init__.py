"""Rules about the whole pool."""
