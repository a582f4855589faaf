"""Follows logs as they are written."""
