"""Matches the owners and groups that a configuration names, as HTCondor does: without regard to case."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def is_owner(pattern: str, owner: str | None, user: str | None) -> bool:
    """`user` is owner@domain, as condor_q prints it. A log does not tell the domain."""
    if "@" in pattern and user:
        return _matches(user, pattern)
    return owner is not None and _matches(owner, pattern.partition("@")[0])


def is_in_group(pattern: str, groups: Iterable[str], subgroups_too: bool) -> bool:
    """condor_userprio prints groups with a domain, which the job's ad lacks."""
    group = pattern.partition("@")[0]
    return any(_matches(name, group) or (subgroups_too and _matches(name, f"{group}.*")) for name in groups)


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.strip().casefold())
