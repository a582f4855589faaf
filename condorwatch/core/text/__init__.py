"""Wording that several parts share."""
