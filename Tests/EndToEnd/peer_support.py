"""Other DNS servers, run for real."""

import subprocess


def start(world, *command):
    """Runs a server until the test ends."""
    world.callback(world.enter_context(subprocess.Popen(command)).kill)


def start_unbound(world, port, settings):
    """An unbound on loopback that does not validate. `settings` goes on from its `server:` section."""
    start(world, "unbound", "-d", "-c", world.file("unbound.conf", f"""
        server:
            interface: 127.0.0.1@{port}
            username: ""
            chroot: ""
            pidfile: ""
            directory: "{world.folder}"
            use-syslog: no
            module-config: iterator
            do-not-query-localhost: no
        {settings}
        """))
