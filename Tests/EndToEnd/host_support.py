"""What tests of the host's users and interfaces share."""

import os
from pathlib import Path

import pytest

as_real_root = pytest.mark.skipif(Path("/proc/self/uid_map").read_text().split()[2] == "1" or os.geteuid() != 0,
                                  reason="only real root can become another user")


def add_link(network):
    """A cable with fe80::1 at its end `near`, and fe80::2 at `far`."""
    network("link add near type veth peer name far", "link set near up", "link set far up",
            "address add fe80::1/64 dev near nodad", "address add fe80::2/64 dev far nodad")
