"""Which slots a job matches. It runs in a worker."""
