"""Changes jobs."""
