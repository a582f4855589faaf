"""Finds machines that are large enough for a job, but are cut into static slots that are not."""

from condorwatch.classads.values import stated_text
from condorwatch.matching.fit import Fit
from condorwatch.matching.results import WholeMachines
from condorwatch.matching.slotsets import members


def whole_machines(fit: Fit) -> WholeMachines | None:
    """The job is matched against each static slot grown to its machine's size, so all else must fit too."""
    if fit.fitting or not fit.table.static:
        return None
    grown = Fit(fit.table.undivided, fit.job, {})
    names = {
        stated_text(fit.table.ads[index], "Machine") or fit.table.names[index].rpartition("@")[2]
        for index in members(grown.fitting)
    }
    return WholeMachines(len(names), min(names)) if names else None
