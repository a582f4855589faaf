"""Parses, rewrites and evaluates ClassAd expressions."""
