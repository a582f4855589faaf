"""Why a job matches no slot, and the smallest change that would mend that."""
