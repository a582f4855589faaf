"""Reads the queue."""
