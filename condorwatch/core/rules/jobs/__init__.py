"""Rules about one job."""
