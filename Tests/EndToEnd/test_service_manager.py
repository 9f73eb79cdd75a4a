"""What systemd relies on: notification, the watchdog, passed sockets, folders and credentials."""

import os
import pwd
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from harness import Client, new_port, wait_until
from host_support import as_real_root


@pytest.fixture
def manager():
    """The socket that sd_notify(3) writes to."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0pinion-notify-{new_port()}")
        listener.settimeout(20)
        yield listener


def address_of(manager):
    return "@" + manager.getsockname()[1:].decode()


def expect(manager, state):
    for _ in range(100):
        if state in (lines := manager.recv(4096).decode().splitlines()):
            return lines
    raise AssertionError(f"no {state}")


def with_own_pid(variable):
    return ["sh", "-c", f'export {variable}=$$; exec "$@"', "sh"]


def test_readiness_reloads_and_stopping_are_announced(world, manager):
    proxy = world.proxy(start=False, env={"NOTIFY_SOCKET": address_of(manager)}, blocking={"rules": ["ads.example"]})
    proxy.start(wait=False)
    expect(manager, "READY=1")
    assert proxy.blocks("ads.example")

    proxy.process.send_signal(signal.SIGHUP)
    assert any(line.startswith("MONOTONIC_USEC=") for line in expect(manager, "RELOADING=1"))
    expect(manager, "READY=1")

    # systemd would otherwise wait for this reload until its timeout.
    proxy.configure(threads="many")
    proxy.process.send_signal(signal.SIGHUP)
    expect(manager, "RELOADING=1")
    expect(manager, "READY=1")

    assert proxy.stop() == 0
    expect(manager, "STOPPING=1")


def test_the_watchdog_is_fed(world, manager):
    world.proxy(env={"NOTIFY_SOCKET": address_of(manager), "WATCHDOG_USEC": 200_000}, threads=2,
                wrapper=with_own_pid("WATCHDOG_PID"))
    for _ in range(3):
        expect(manager, "WATCHDOG=1")


def test_passed_sockets_are_used_and_keep_the_query_that_started_it(world):
    port, other = new_port(), new_port()
    activate = ["systemd-socket-activate", "--datagram", "--listen", f"127.0.0.1:{port}"]
    proxy = world.proxy(start=False, wrapper=activate, listen=[f"127.0.0.1:{port}", f"127.0.0.1:{other}"])
    proxy.start(wait=False)
    wait_until(lambda: "Listening on" in proxy.log)
    assert proxy.resolves("first.example") and proxy.resolves("tcp.example", tcp=True)
    assert Client("127.0.0.1", other).resolves("other.example")


def test_a_passed_stream_socket_survives_a_reload(world):
    port = new_port()
    activate = ["systemd-socket-activate", "--listen", f"127.0.0.1:{port}"]
    proxy = world.proxy(wrapper=activate, listen=[f"127.0.0.1:{port}"])
    assert proxy.resolves("a.example", tcp=True)
    proxy.reload(blocking={"rules": ["ads.example"]})
    assert proxy.blocks("ads.example", tcp=True) and proxy.blocks("ads.example")


def test_the_state_folder_and_credentials_come_from_the_unit(world):
    upstream = world.upstream(client_authority=world.root)
    world.file("credentials/password", "sesame\n")
    identity = {"pkcs12": world.leaf.pkcs12_file("sesame"), "password_credential": "password"}
    variables = {"STATE_DIRECTORY": world.folder / "unit-state", "CREDENTIALS_DIRECTORY": world.folder / "credentials"}
    proxy = world.proxy(upstream.entry(client_identity=identity), state_dir=None, env=variables)
    assert proxy.resolves("a.example")
    wait_until((world.folder / "unit-state/admin.token").exists)


@as_real_root
def test_root_becomes_the_named_user_after_binding(network, world):
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        proxy = world.proxy(world.upstream("udp"), listen=["127.0.0.1:53"], user="nobody", state_dir=f"{folder}/state",
                            blocking={"lists": ["builtin"]})
        assert proxy.resolves("a.example") and proxy.blocks("doubleclick.net")
        for task in Path(f"/proc/{proxy.process.pid}/task").iterdir():
            status = dict(line.split(":", 1) for line in (task / "status").read_text().splitlines())
            assert status["Uid"].split() == [str(nobody.pw_uid)] * 4
            assert status["Gid"].split() == [str(nobody.pw_gid)] * 4
            assert "0" not in status["Groups"].split() and int(status["CapPrm"], 16) == 0
        assert proxy.stop() == 0
        assert {path.stat().st_uid for path in [proxy.state_dir, *proxy.state_dir.rglob("*")]} == {nobody.pw_uid}


@as_real_root
def test_check_warns_about_a_file_that_only_root_can_read(world):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        config, names = Path(folder, "pinion.yaml"), Path(folder, "ads.txt")
        config.write_text("user: nobody\nblocking: {lists: ads.txt}\n")
        config.chmod(0o644)
        names.write_text("ads.example\n")
        for mode, warns in [(0o644, False), (0o600, True)]:
            names.chmod(mode)
            result = world.run("check", "--config", config)
            assert result.returncode == 0 and ("ads.txt" in result.stderr) == warns


def test_an_unknown_user_stops_the_start(world):
    proxy = world.proxy(start=False, user="no-such-user")
    assert 'warning: there is no user "no-such-user"' in proxy.run("check").stderr
    result = proxy.run("serve")
    assert result.returncode == 2 and "no-such-user" in result.stderr
