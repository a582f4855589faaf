"""Data as text and as JSON."""
