"""Looks one job up for a person's command."""
