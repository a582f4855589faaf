"""A second schedd or startd on a pool's one machine."""

import copy

from devpool.pool import wait_for

SECOND_SCHEDD = """
SCHEDD2 = $(SCHEDD)
SCHEDD2_ARGS = -local-name SCHEDD2
SCHEDD2.SCHEDD_NAME = second
SCHEDD2.SCHEDD_LOG = $(LOG)/SchedLog2
SCHEDD2.SPOOL = $(LOCAL_DIR)/spool2
SCHEDD2.SCHEDD_ADDRESS_FILE = $(LOCAL_DIR)/spool2/.schedd_address
SCHEDD2.SCHEDD_SUPER_ADDRESS_FILE = $(LOCAL_DIR)/spool2/.schedd_address.super
DAEMON_LIST = $(DAEMON_LIST) SCHEDD2
DC_DAEMON_LIST = + SCHEDD2
"""
BIG_MACHINE = """
STARTD2 = $(STARTD)
STARTD2_ARGS = -local-name STARTD2
STARTD2_ENVIRONMENT = "_CONDOR_NETWORK_HOSTNAME=big1.test"
STARTD2.STARTD_LOG = $(LOG)/StartLog2
STARTD2.STARTD_ADDRESS_FILE = $(LOG)/.startd2_address
STARTD2.MEMORY = 16384
DAEMON_LIST = $(DAEMON_LIST) STARTD2
DC_DAEMON_LIST = + STARTD2
"""


def add_schedd(pool, config=""):
    """Returns the same pool, with its commands and its watchers pointed at the new schedd."""
    spool = pool.dir / "spool2"
    pool.make_folder(spool, 0o755, "condor")
    pool.reconfigure(SECOND_SCHEDD + config)
    wait_for(lambda: "second@" in pool.run("condor_status", "-schedd", "-af", "Name"), "the second schedd")
    other = copy.copy(pool)
    other.env = pool.env | {
        "_CONDOR_SCHEDD_ADDRESS_FILE": str(spool / ".schedd_address"),
        "_CONDOR_SCHEDD_SUPER_ADDRESS_FILE": str(spool / ".schedd_address.super"),
        "_CONDOR_SCHEDD_DAEMON_AD_FILE": str(spool / ".schedd_classad"),  # condor_submit looks here first
    }
    return other


def switch_big_machine(pool, on):
    """Returns once the collector agrees."""
    pool.run("condor_on" if on else "condor_off", "-subsystem", "STARTD2")
    wait_for_big_machine(pool, on)


def wait_for_big_machine(pool, listed=True):
    wait_for(lambda: ("big1.test" in pool.run("condor_status", "-af", "Machine")) == listed, "the collector's list")
