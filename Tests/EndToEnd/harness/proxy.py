"""The pinion binary under test."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from prometheus_client.parser import text_string_to_metric_families

from .client import Client
from .namespace import new_port
from .upstream import Upstream
from .waiting import wait_until

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("PINION", REPOSITORY / ".build/debug/pinion")).absolute()


def environment(home: Path, changes: dict[str, Any] | None) -> dict[str, str]:
    """Nothing of the developer's own set-up, apart from what sanitizers and coverage need."""
    kept = {name: value for name, value in os.environ.items()
            if name in ("PATH", "LD_LIBRARY_PATH", "LLVM_PROFILE_FILE") or name.endswith("SAN_OPTIONS")}
    # Scripts/relink puts them there for a binary that does not use this machine's OpenSSL.
    if (modules := BINARY.with_name("ossl-modules")).exists():
        kept["OPENSSL_MODULES"] = str(modules)
    return kept | {"HOME": str(home)} | {name: str(value) for name, value in (changes or {}).items()}


def run(home: Path, *arguments: object, env: dict[str, Any] | None = None,
        **options: Any) -> "subprocess.CompletedProcess[str]":
    defaults: dict[str, Any] = {"capture_output": True, "text": True, "timeout": 60, "cwd": home}
    return subprocess.run([str(BINARY), *map(str, arguments)], env=environment(home, env), **defaults | options)


def replace_file(path: Path, content: str | bytes) -> Path:
    """Writes and renames, so that a watching proxy never reads half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".draft")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    return draft.replace(path)


def resident_bytes(process: int, field: str) -> int:
    """Now with "VmRSS", or at the peak with "VmHWM"."""
    return 1024 * int(Path(f"/proc/{process}/status").read_text().split(field + ":")[1].split()[0])


def processor_seconds(process: int) -> float:
    """The time that all of its threads have run, to the nanosecond."""
    # The clock's number is what clock_getcpuclockid returns, which Python does not offer.
    return time.clock_gettime(~process << 3 | 2)


def _plain(value: Any) -> Any:
    return value.entry() if isinstance(value, Upstream) else str(value)


def _split(address: str) -> tuple[str, int]:
    host, port = address.rsplit(":", 1)
    return {"0.0.0.0": "127.0.0.1", "[::]": "::1"}.get(host, host.strip("[]")), int(port)


@dataclass
class HTTPResponse:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)


class Proxy(Client):
    """A configuration, its state folder and `pinion serve`, with a client for the first listener.

    Settings are the file's keys. A mapping is merged into the one before it, None removes a key,
    and paths and Upstream objects may stand as values. `wrapper` is a command to start under.
    """

    def __init__(self, folder: Path, *, env: dict[str, Any] | None = None, arguments: Sequence[object] = (),
                 wrapper: Sequence[object] = (), **settings: Any) -> None:
        self.folder, self.env, self.arguments, self.wrapper = folder, env, arguments, wrapper
        self.config_file, self.log_file = folder / "config/pinion.yaml", folder / "log"
        self.settings: dict[str, Any] = {
            "listen": [f"127.0.0.1:{new_port()}"], "state_dir": folder / "state",
            "admin": {"listen": f"127.0.0.1:{new_port()}"}, "blocking": {"lists": []}}
        self.configure(**settings)
        listen = self.settings.get("listen", "127.0.0.1:53")
        super().__init__(*_split(listen if isinstance(listen, str) else listen[0]))
        self.process: subprocess.Popen[bytes]
        self._needs_stopping = False

    def configure(self, **changes: Any) -> None:
        """Rewrites the configuration file. A running proxy notices by itself; `reload` also waits."""
        for key, value in changes.items():
            if isinstance(value, dict):
                merged = self.settings.get(key, {}) | value
                value = {name: item for name, item in merged.items() if item is not None}
            self.settings[key] = value
        self.settings = {key: value for key, value in self.settings.items() if value is not None}
        replace_file(self.config_file, yaml.safe_dump(json.loads(json.dumps(self.settings, default=_plain))))

    def reload(self, expect: str = "ok", **changes: Any) -> None:
        """Applies any changes, sends SIGHUP, and waits for a reload with that result ("ok" or "error")."""
        before = self.metric("pinion_reloads_total", result=expect)
        if changes:
            self.configure(**changes)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.metric("pinion_reloads_total", result=expect) > before, timeout=30)

    def start(self, wait: bool = True, timeout: float = 30) -> "Proxy":
        command = [*self.wrapper, BINARY, "serve", "--config", self.config_file, *self.arguments]
        starts = self.log.count("is listening")
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=log,
                                            stderr=log, cwd=self.folder, env=environment(self.folder, self.env))
        self._needs_stopping = True
        if wait:
            wait_until(lambda: self._accepts(self.host, self.port), timeout, interval=0.005)
            # A thread of its own writes the log, a little later. At a quieter level this line never comes.
            with contextlib.suppress(AssertionError):
                wait_until(lambda: self.log.count("is listening") > starts, timeout=1, interval=0.005)
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Returns the exit status."""
        self._needs_stopping = False
        self.process.send_signal(how)
        try:
            return self.process.wait(15)
        finally:
            self.process.kill()

    def restart(self) -> "Proxy":
        assert self.stop() == 0
        return self.start()

    def close(self) -> None:
        """Fails the test if the proxy crashed, unless the test itself stopped it."""
        if self._needs_stopping:
            assert (status := self.stop()) == 0, f"pinion ended with status {status}:\n{self.log[-20000:]}"

    def _accepts(self, host: str, port: int) -> bool:
        if self.process.poll() is not None:
            self._needs_stopping = False
            raise AssertionError(f"pinion ended with status {self.process.returncode}:\n{self.log[-4000:]}")
        try:
            socket.create_connection((host, port), timeout=5).close()
        except (ConnectionRefusedError, ConnectionResetError):  # With several threads, pinion first tries the port.
            return False
        return True

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    @property
    def state_dir(self) -> Path:
        return Path(self.settings["state_dir"])

    @property
    def admin_address(self) -> tuple[str, int]:
        return _split(self.settings.get("admin", {}).get("listen", "127.0.0.1:9153"))

    @property
    def token(self) -> str:
        return Path(self.settings["admin"].get("token_file", self.state_dir / "admin.token")).read_text().strip()

    def run(self, *arguments: object, **options: Any) -> "subprocess.CompletedProcess[str]":
        """Runs another pinion command with this configuration."""
        return run(self.folder, *arguments, "--config", self.config_file, **{"env": self.env} | options)

    def output(self, *arguments: object) -> str:
        """What a command that must succeed prints."""
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def report(self, *arguments: object) -> Any:
        """The same with --json, parsed."""
        return json.loads(self.output(*arguments, "--json"))

    def problems(self) -> list[str]:
        """The kind of each problem in the status."""
        return [problem["kind"] for problem in self.api("status").json()["problems"]]

    def http(self, path: str, method: str = "GET", body: bytes | None = None,
             headers: dict[str, str] | None = None) -> HTTPResponse:
        connection = http.client.HTTPConnection(*self.admin_address, timeout=30)
        try:
            try:
                connection.connect()
            except ConnectionRefusedError:
                wait_until(lambda: self._accepts(*self.admin_address), timeout=5)
                connection.close()
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return HTTPResponse(response.status, response.headers, response.read())
        finally:
            connection.close()

    def api(self, route: str, method: str = "GET", body: Any = None) -> HTTPResponse:
        """Calls /api/v1/ROUTE with the token, sending `body` as JSON."""
        self.http("/healthz")
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        return self.http(f"/api/v1/{route}", method, None if body is None else json.dumps(body).encode(), headers)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have that name and those labels; 0 if there are none."""
        families = text_string_to_metric_families(self.http("/metrics").text)
        return float(sum(sample.value for family in families for sample in family.samples
                         if sample.name == name and labels.items() <= sample.labels.items()))

    def memory(self, field: str = "VmRSS") -> int:
        return resident_bytes(self.process.pid, field)

    def watch_memory(self) -> Callable[[], int]:
        """Gives a function for the most that memory has grown since now, without code, which comes in as it is used."""
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")  # Resets VmHWM.
        before = self.memory() - self.memory("RssFile")
        return lambda: self.memory("VmHWM") - self.memory("RssFile") - before

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def processor_seconds(self) -> float:
        return processor_seconds(self.process.pid)

    def threads(self, prefix: str = "") -> list[Path]:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return [task for task in tasks if (task / "comm").read_text().startswith(prefix)]

    def wakeups(self) -> int:
        reports = "".join((task / "status").read_text() for task in self.threads())
        return sum(map(int, re.findall(r"\nvoluntary_ctxt_switches:\s+(\d+)", reports)))
