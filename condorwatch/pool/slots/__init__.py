"""Reads the slots."""
