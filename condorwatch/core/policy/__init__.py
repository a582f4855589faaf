"""The settings, and which of them apply to a job."""
