"""Network namespaces, so that no test can reach or disturb anything but its own servers."""

import contextlib
import ctypes
import itertools
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000

_libc = ctypes.CDLL(None, use_errno=True)
# A private namespace has no strangers in it, so any port below the ephemeral range is free.
_ports = itertools.cycle(range(20000, 32000))


def new_port() -> int:
    return next(_ports)


def ip(*commands: str) -> None:
    """Runs `ip` commands, such as "link set lo up", in the calling thread's namespace."""
    environment = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True, env=environment)


def _unshare(kind: int) -> None:
    if _libc.unshare(kind) != 0:
        raise SystemExit(
            f"cannot make a namespace: {os.strerror(ctypes.get_errno())}. Run as root, or allow user namespaces "
            "(on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0; in a container: --cap-add SYS_ADMIN "
            "--cap-add NET_ADMIN).")


def _enter(namespace: IO[str]) -> None:
    if _libc.setns(namespace.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot change the network namespace")


def isolate() -> None:
    """Moves this thread, and all that it starts from now on, to a network with only loopback."""
    user, group = os.geteuid(), os.getegid()
    if user != 0:
        _unshare(CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    _unshare(CLONE_NEWNET)
    ip("link set lo up")


@contextlib.contextmanager
def scratch_network(existing: IO[str] | None = None) -> Iterator[None]:
    """A further namespace, whose links, routes and sockets vanish afterwards; or a visit to an existing one."""
    with open("/proc/thread-self/ns/net") as previous:
        if existing:
            _enter(existing)
        else:
            isolate()
        try:
            yield
        finally:
            _enter(previous)
