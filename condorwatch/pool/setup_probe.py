"""The worker behind `doctor` and `install`. Only `add_user_record` changes anything, and nothing changes a job."""

from collections.abc import Sequence
from contextlib import suppress

import htcondor2

from condorwatch.classads.values import text
from condorwatch.pool import daemons, schedds
from condorwatch.worker import Problem


class SetupProbe:
    def bindings_version(self) -> str:
        return str(htcondor2.version().split()[1])

    def is_configured(self) -> bool:
        return daemons.is_configured()

    def local_settings(self, names: Sequence[str]) -> dict[str, str]:
        """From this machine's files. Settings with no value are left out."""
        values = {name: htcondor2.param.get(f"SCHEDD.{name}") or htcondor2.param.get(name) for name in names}
        return {name: str(value) for name, value in values.items() if value}

    def schedd_settings(self, names: Sequence[str]) -> dict[str, str]:
        settings = daemons.ScheddSettings()
        return {name: value for name in names if (value := settings.get(name))}

    def shared_event_logs(self) -> tuple[str, ...]:
        return schedds.shared_event_logs()

    def negotiator_interval(self) -> str | None:
        """The negotiator usually runs on another machine, with other files."""
        with suppress(htcondor2.HTCondorException, KeyError):
            if negotiator := daemons.collector().locate(htcondor2.DaemonType.Negotiator):
                return str(htcondor2.RemoteParam(negotiator)["NEGOTIATOR_INTERVAL"])
        return self.local_settings(["NEGOTIATOR_INTERVAL"]).get("NEGOTIATOR_INTERVAL")

    def schedd_version(self) -> tuple[int, ...]:
        """Raises unless the schedd answers a query."""
        daemons.query("false", limit=1)
        return daemons.version_of(daemons.schedd())

    def identity(self) -> tuple[str, str] | None:
        """Who the schedd takes this account for, and by which method. None if it may not send changes at all."""
        try:
            answer = htcondor2.ping(daemons.schedd()._addr, "WRITE")
        except htcondor2.HTCondorException:
            return None
        return text(answer, "MyRemoteUserName") or "", text(answer, "AuthMethods") or "no method"

    def has_user_record(self, identity: str) -> bool:
        return any(text(ad, "User") == identity for ad in daemons.schedd().queryUserAds(projection=["User"]))

    def is_super_user(self) -> bool | None:
        """The schedd's own verdict, from a hold that matches no job. Only a private call keeps that attribute."""
        try:
            act = htcondor2.htcondor2_impl._schedd_act_on_job_constraint
            answer = act(daemons.schedd()._addr, "false", int(htcondor2.JobAction.Hold), "probe", "0")
            return bool(answer["IsQueueSuperUser"])
        except htcondor2.HTCondorException:
            return False
        except (AttributeError, KeyError, TypeError):
            return None

    def count_slots(self) -> int:
        return len(daemons.ask_collector("Startd", projection=["Name"]))

    def reschedule_route(self) -> str | None:
        """The daemon that would take this account's request for a negotiation. No cycle is started."""
        if daemons.version_of(daemons.schedd()) < daemons.IGNORES_RESCHEDULE:
            return "schedd"
        try:
            negotiator = daemons.collector().locate(htcondor2.DaemonType.Negotiator)
        except htcondor2.HTCondorException:
            negotiator = None
        if not negotiator:
            raise Problem("the collector lists no negotiator")
        with suppress(htcondor2.HTCondorException):
            if htcondor2.ping(negotiator, "RESCHEDULE").get("AuthorizationSucceeded"):
                return "negotiator"
        return None

    def add_user_record(self, identity: str) -> None:
        # HTCondor 23's `condor_qusers -add` reports success and adds nothing.
        if not self.has_user_record(identity):
            daemons.schedd().addUserRec(identity)
        if not self.has_user_record(identity):
            raise Problem(f"the schedd did not add a user record for {identity}; its SchedLog says why")
