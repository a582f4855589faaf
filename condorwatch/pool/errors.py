"""The failures of the pool that callers tell apart."""

from condorwatch.worker import Problem


class NotAuthenticated(Problem):
    """The schedd accepts none of this account's ways to say who it is."""


class CollectorDown(Problem):
    """Nothing can be judged that needs the slots."""
