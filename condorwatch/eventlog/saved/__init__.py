"""Reads logs that are complete."""
