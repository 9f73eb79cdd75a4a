"""Everything that one test starts, and its cleaning up."""

import contextlib
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any

from .certificates import Certificate
from .file_server import FileServer
from .messages import usual_answer
from .protocols import Response
from .proxy import Proxy, replace_file, run
from .quic import QUIC_TRANSPORTS, QUICUpstream
from .upstream import Upstream


class World(contextlib.ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.proxies: list[Proxy] = []
        self.upstreams: list[Upstream] = []

    def __enter__(self) -> "World":
        return self

    def authority(self, subject: str = "Unrelated Root", **options: Any) -> Certificate:
        """A new root that nothing trusts yet."""
        folder = self.folder / "certificates"
        folder.mkdir(exist_ok=True)
        return Certificate(folder, subject, authority=True, **options)

    @cached_property
    def root(self) -> Certificate:
        return self.authority("Test Root")

    @cached_property
    def intermediate(self) -> Certificate:
        return self.root.issue_authority()

    @cached_property
    def leaf(self) -> Certificate:
        return self.intermediate.issue()

    def file(self, name: str, content: str | bytes) -> Path:
        """Creates a file, or replaces it by a rename."""
        return replace_file(self.folder / name, content)

    def library(self, source: str, *flags: str) -> Path:
        """Compiles one of the tests' C files, for LD_PRELOAD."""
        library = (self.folder / source).with_suffix(".so")
        subprocess.run(["clang", "-shared", "-fPIC", "-O1", "-Wall", "-Werror", *flags, "-o", library,
                        Path(__file__).parents[1] / source], check=True)
        return library

    def upstream(self, transport: str = "dot", **options: Any) -> Upstream:
        """Takes the arguments of Upstream and Upstream.present. The default names are upstream1, upstream2…"""
        defaults: dict[str, Any] = {"name": f"upstream{len(self.upstreams) + 1}", "certificate": self.leaf}
        kind = QUICUpstream if transport in QUIC_TRANSPORTS else Upstream
        self.upstreams.append(kind(transport, **defaults | options))
        self.callback(self.upstreams[-1].close)
        return self.upstreams[-1]

    def spare(self) -> Upstream:
        """A second upstream, slow enough not to overtake a first that a busy machine holds up for a moment."""
        return self.upstream(script=lambda query: Response(usual_answer(query), delay=0.8))

    def file_server(self, *arguments: Any, **options: Any) -> FileServer:
        return self.enter_context(contextlib.closing(FileServer(*arguments, **options)))

    def proxy(self, *upstreams: Upstream | dict[str, Any] | str, start: bool = True, **settings: Any) -> Proxy:
        """A proxy with no lists, in front of these upstreams or else of a new DoT server."""
        if "upstreams" not in settings:
            settings["upstreams"] = list(upstreams) or [self.upstream()]
        proxy = Proxy(self.folder / f"proxy{len(self.proxies) + 1}", **settings)
        self.proxies.append(proxy)
        self.callback(proxy.close)
        return proxy.start() if start else proxy

    def run(self, *arguments: object, **options: Any) -> "subprocess.CompletedProcess[str]":
        """Runs a pinion command in this folder. Takes `env` and the options of subprocess.run."""
        return run(self.folder, *arguments, **options)
