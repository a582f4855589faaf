"""Tells owners and the admin."""
