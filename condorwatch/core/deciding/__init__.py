"""From histories to findings, and from findings to orders."""
