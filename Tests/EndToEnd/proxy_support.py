"""Real SOCKS5 and HTTP proxies, and scripted ones that misbehave."""

import contextlib
import select
import socket
import subprocess
import threading
import time

from harness import HOST, World, new_port, wait_until

EXIT = "127.0.0.7"
PUBLISHER = "lists.example"


class ForwardProxy:
    """microsocks or tinyproxy. Its connections come from EXIT, and only it knows HOST and PUBLISHER."""

    def __init__(self, world: World, scheme: str) -> None:
        self.world, self.scheme, self.port = world, scheme, new_port()
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.process = None
        world.callback(self.stop)

    def start(self, password: str | None = None) -> "ForwardProxy":
        if self.scheme == "socks5":
            command = ["microsocks", "-i", "127.0.0.1", "-p", str(self.port), "-b", EXIT]
            command += ["-u", "me", "-P", password] if password else []
        else:
            settings = f"Listen 127.0.0.1\nPort {self.port}\nBind {EXIT}\nTimeout 60\n"
            settings += f"BasicAuth me {password}\n" if password else ""
            command = ["tinyproxy", "-d", "-c", self.world.file("tinyproxy.conf", settings)]
        hosts = self.world.file("proxy.hosts", f"127.0.0.1 {HOST} {PUBLISHER}\n")
        self.process = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', hosts, *command],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(self._accepts)
        return self

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _accepts(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def scripted_proxy(world, scheme, *replies):
    """Returns the URL of a server that sends one reply for each message, and then is silent.

    None hangs up, and a function takes the connection over.
    """
    listener = world.enter_context(socket.create_server(("127.0.0.1", new_port())))
    world.callback(listener.shutdown, socket.SHUT_RDWR)

    def converse(connection):
        with connection, contextlib.suppress(OSError):
            for reply in replies:
                if not connection.recv(4096) or reply is None:
                    return
                if callable(reply):
                    return reply(connection)
                connection.sendall(reply)
            while connection.recv(4096):
                pass

    def serve():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=converse, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    return f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"


def slow_proxy(world, upstream, seconds):
    """Returns the URL of an HTTP proxy that takes that long to reach the upstream, as Tor does."""
    def relay(near):
        time.sleep(seconds)
        with socket.create_connection((upstream.addresses[0], upstream.port)) as far:
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if source is near else near).sendall(data)

    return scripted_proxy(world, "http", relay)
