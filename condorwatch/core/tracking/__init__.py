"""Events and snapshots of the queue in, job histories out."""
