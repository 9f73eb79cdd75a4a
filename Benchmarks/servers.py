"""The proxies that are compared, set up alike."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import BINARY, HOST, Client, new_port, processor_seconds, resident_bytes, wait_until
from harness.proxy import REPOSITORY

ZONE = "bench.example"
PROCESSORS = sorted(os.sched_getaffinity(0))
# The proxy has one processor to itself, and the load and the origin share the others.
FOR_PROXY, FOR_LOAD = PROCESSORS[:1], PROCESSORS[1:] or PROCESSORS
URLS = {"dot": "tls://{}", "doh": "https://{}/dns-query", "doq": "quic://{}", "h3": "h3://{}/dns-query"}


def debian13(program: str) -> list[object]:
    """Runs a program that `make bench` has unpacked, on the loader and libraries that came with it."""
    root = REPOSITORY / ".build/peers/root"
    [loader] = root.glob("usr/lib/*-linux-*/ld-linux*")
    return [loader, "--library-path", loader.parent, root / program]


def on_processors(processors: Sequence[int], command: Sequence[object]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, processors)), *map(str, command)]


@contextlib.contextmanager
def confined_to(processors: Sequence[int]) -> Iterator[None]:
    os.sched_setaffinity(0, processors)
    try:
        yield
    finally:
        os.sched_setaffinity(0, PROCESSORS)


@dataclass
class Setup:
    """What a proxy is asked to do: forward to the origin over one of URLS, and block the listed names."""

    folder: Path
    port: int
    transport: str
    origin_port: int
    authority: Path
    blocklist: Path
    origin_address: str = "127.0.0.1"
    binary: Path = BINARY

    def write(self, name: str, content: str) -> Path:
        (self.folder / name).write_text(content)
        return self.folder / name


def pinion(setup: Setup) -> list[object]:
    url = URLS[setup.transport].format(f"{HOST}:{setup.origin_port}")
    return [setup.binary, "serve", "--config", setup.write("pinion.yaml", json.dumps({
        "listen": f"127.0.0.1:{setup.port}", "state_dir": "state", "admin": {"listen": f"127.0.0.1:{new_port()}"},
        "upstreams": [{"url": url, "addresses": [setup.origin_address], "ca_file": str(setup.authority)}],
        "blocking": {"lists": [str(setup.blocklist)]},
    }))]


def dnsdist(setup: Setup) -> list[object]:
    path = ', dohPath="/dns-query"' if setup.transport == "doh" else ""
    command = [*debian13("usr/bin/dnsdist"), "--supervised", "--disable-syslog"]
    return [*command, "--config", setup.write("dnsdist.conf", f"""
        setSecurityPollSuffix("")
        setLocal("127.0.0.1:{setup.port}")
        setMaxTCPClientThreads(1)
        setOutgoingDoHWorkerThreads(1)
        newServer({{address="{setup.origin_address}:{setup.origin_port}", tls="openssl", subjectName="{HOST}",
                   caStore="{setup.authority}", maxInFlight=1024{path}}}):setUp()
        getPool(""):setCache(newPacketCache(50000))
        local listed = newSuffixMatchNode()
        for name in io.lines("{setup.blocklist}") do listed:add(name) end
        addAction(SuffixMatchNodeRule(listed), SpoofAction("0.0.0.0"))
    """)]


def unbound_command(folder: Path, settings: str) -> list[object]:
    (folder / "unbound.conf").write_text(f"""server:
        username: ""
        chroot: ""
        directory: ""
        pidfile: ""
        use-syslog: no
        module-config: "iterator"
        do-not-query-localhost: no
        {settings}
    """)
    return [*debian13("usr/sbin/unbound"), "-d", "-c", folder / "unbound.conf"]


def unbound(setup: Setup) -> list[object]:
    zones = "".join(f"local-zone: {name} always_null\n" for name in setup.blocklist.read_text().split())
    return unbound_command(setup.folder, f"""
        interface: 127.0.0.1@{setup.port}
        tls-cert-bundle: {setup.authority}
        num-queries-per-thread: 2048
        include: {setup.write("zones.conf", zones)}
        forward-zone:
            name: .
            forward-tls-upstream: yes
            forward-addr: {setup.origin_address}@{setup.origin_port}#{HOST}
    """)


PROXIES: dict[str, Callable[[Setup], list[object]]] = {"pinion": pinion, "dnsdist": dnsdist, "unbound": unbound}


def speaks(proxy: str, transport: str) -> bool:
    return transport in {"pinion": URLS, "dnsdist": ["dot", "doh"], "unbound": ["dot"]}[proxy]


@dataclass
class Server:
    process: "subprocess.Popen[bytes]"
    port: int
    seconds_to_start: float

    def processor_seconds(self) -> float:
        return processor_seconds(self.process.pid)

    def peak_megabytes(self) -> float:
        return resident_bytes(self.process.pid, "VmHWM") / 1e6

    def resident_megabytes(self) -> float:
        return resident_bytes(self.process.pid, "VmRSS") / 1e6


@contextlib.contextmanager
def running(command: Sequence[object], folder: Path, port: int, is_ready: Callable[[Client], bool],
            processors: Sequence[int]) -> Iterator[Server]:
    def answers() -> bool:
        assert process.poll() is None, f"{command[0]} ended:\n{(folder / 'log').read_text()}"
        with contextlib.suppress(OSError):
            return is_ready(Client("127.0.0.1", port))
        return False

    # A host's openssl.cnf may prefer another key exchange, which costs each handshake a round trip.
    environment = os.environ | {"OPENSSL_CONF": os.devnull}
    started = time.monotonic()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(on_processors(processors, command), stdout=log, stderr=log, env=environment)
    try:
        wait_until(answers, timeout=300, interval=0.002)
        yield Server(process, port, time.monotonic() - started)
    finally:
        process.terminate()
        process.wait()
