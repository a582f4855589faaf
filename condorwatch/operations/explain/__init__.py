"""One job's story."""
