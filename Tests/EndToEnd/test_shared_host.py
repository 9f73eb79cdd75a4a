"""Other users, other instances, a typo in the file, and how the proxy says what is wrong."""

import contextlib
import json
import os
import signal
import socket
import stat
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

from harness import Page, new_port, wait_until

NAME = "shop.example"
NOBODY = 65534


def problems(proxy):
    return {problem["kind"]: problem["message"] for problem in proxy.api("status").json()["problems"]}


@pytest.mark.parametrize("folder", ["state", "long" * 40], ids=["short", "long"])
def test_commands_use_a_private_socket_and_need_no_admin_listener(world, folder):
    proxy = world.proxy(admin={"listen": "off"}, state_dir=world.folder / folder)
    path = proxy.state_dir / "admin.sock"
    wait_until(lambda: proxy.run("block", NAME).returncode == 0)
    assert proxy.blocks(NAME) and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert proxy.stop() == 0 and not path.exists()
    result = proxy.run("status")
    assert result.returncode == 1 and "admin.sock" in result.stderr


def test_the_socket_of_a_killed_proxy_is_replaced(world):
    proxy = world.proxy(admin={"listen": "off"})
    wait_until(lambda: proxy.run("status").returncode == 0)
    proxy.stop(9)
    assert proxy.run("status").returncode == 1
    proxy.start()
    wait_until(lambda: proxy.run("status").returncode == 0)


def test_without_the_socket_the_token_goes_to_pinions_own_listener(world):
    proxy = world.proxy()
    proxy.http("/healthz")
    (proxy.state_dir / "admin.sock").unlink()
    assert proxy.run("status").returncode == 0


def test_another_users_listener_gets_nothing(world):
    proxy = world.proxy()
    proxy.http("/healthz")
    proxy.stop()
    script = ("import socket, sys; listener = socket.create_server(('127.0.0.1', int(sys.argv[1]))); print(flush=True);"
              "print(listener.accept()[0].recv(9999))")
    try:
        listener = subprocess.Popen(["/usr/bin/python3", "-c", script, str(proxy.admin_address[1])], user=NOBODY,
                                    cwd="/", env={}, stdout=subprocess.PIPE, text=True)
    except OSError:
        pytest.skip("only real root can run a process as another user")
    with listener:
        listener.stdout.readline()
        result = proxy.run("status")
        assert listener.stdout.read() == "b''\n"
    assert result.returncode == 1 and "does not get the token" in result.stderr


def test_wrong_tokens_and_crowds_at_the_admin_port_do_not_reach_the_commands(world):
    proxy = world.proxy()
    proxy.http("/healthz")
    for _ in range(100):
        client = world.enter_context(socket.create_connection(proxy.admin_address))
        with contextlib.suppress(OSError):
            client.sendall(b"GET /api/v1/status HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer wrong\r\n\r\n")
    assert [proxy.run(command).returncode for command in ("status", "health")] == [0, 0]


def test_a_second_instance_on_one_state_folder_is_refused(world):
    first = world.proxy()
    result = world.proxy(start=False, state_dir=first.state_dir).run("serve")
    assert result.returncode == 1 and "another pinion is using the state folder" in result.stderr
    assert first.run("block", NAME).returncode == 0 and first.restart().blocks(NAME)


@pytest.mark.parametrize("mistake", ["recods: []\n", "records: [unclosed\n", "timeout: soon\n"])
def test_commands_reach_the_proxy_while_its_file_has_a_mistake_and_status_shows_it(world, mistake):
    proxy = world.proxy()
    good = proxy.config_file.read_text()
    proxy.config_file.write_text(good + mistake)
    assert proxy.run("reload").returncode == 2
    assert [proxy.run(*words).returncode for words in (["health"], ["pause", "1m"], ["query", NAME])] == [0, 0, 0]
    result = proxy.run("status")
    assert result.returncode == 0 and "reload was refused" in result.stdout and "pinion.yaml:" in result.stdout
    proxy.config_file.write_text(good)
    assert proxy.run("reload").stdout == "Reloaded.\n" and problems(proxy) == {}
    proxy.stop()
    proxy.config_file.write_text(good + mistake)
    result = proxy.run("status")
    assert result.returncode == 2 and "pinion.yaml:" in result.stderr


def test_a_change_that_needs_a_restart_is_shown_until_it_is_undone(world):
    proxy = world.proxy()
    proxy.configure(threads=2)
    assert all("threads needs a restart" in proxy.run(command).stdout for command in ("reload", "status"))
    proxy.reload(threads=None)
    assert problems(proxy) == {}


def test_a_list_that_never_loaded_is_shown_until_it_loads(world):
    server = world.file_server({})
    proxy = world.proxy(blocking={"lists": [server.url("/ads.txt")]})
    wait_until(lambda: "404" in problems(proxy)["list_not_loaded"])
    server.files["/ads.txt"] = Page(b"ads.example\n")
    assert proxy.run("lists", "update").returncode == 0 and problems(proxy) == {}


def test_every_upstream_being_down_is_shown_until_one_answers(world, upstream):
    vpn = {"url": f"udp://127.0.0.1:{new_port()}", "match_domains": ["corp.example"]}
    proxy = world.proxy(upstream, vpn, timeout="500ms")
    upstream.stop()
    wait_until(lambda: not proxy.resolves(NAME) and "upstreams_down" in problems(proxy))
    assert "Every upstream without match domains is down" in proxy.run("status").stdout
    upstream.start()
    wait_until(lambda: proxy.resolves(NAME))
    assert problems(proxy) == {}


def test_a_clock_that_starts_in_the_past_does_not_lengthen_a_saved_rule(world):
    proxy = world.proxy(start=False)
    saved = datetime.now(timezone.utc) + timedelta(days=400)
    ends = [time.strftime("%Y-%m-%dT%H:%M:%SZ") for time in (saved, saved + timedelta(minutes=10))]
    os.mkdir(proxy.state_dir)
    (proxy.state_dir / "rules.json").write_text(json.dumps(
        {"version": 1, "saved": ends[0], "rules": [{"name": NAME, "action": "block", "expires": ends[1]}]}))
    assert proxy.start().blocks(NAME)
    assert 540 < proxy.api("rules").json()["rules"][0]["remaining_seconds"] <= 600


def test_a_command_that_names_another_proxy_does_not_change_the_local_one(world):
    local, other = world.proxy(), world.proxy()
    other.http("/healthz")
    names = {"PINION_ADMIN_LISTEN": other.settings["admin"]["listen"],
             "PINION_ADMIN_TOKEN_FILE": other.state_dir / "admin.token"}
    assert local.run("block", NAME, env=names).returncode == 0
    assert other.blocks(NAME) and local.resolves(NAME)
    # As when a misspelt state_dir gives the default one.
    assert other.run("block", "more.example", env={"PINION_STATE_DIR": local.state_dir}).returncode == 1
    assert local.resolves("more.example")


@pytest.mark.parametrize("before, after", [
    ("listen: 127.0.0.1", "listen: 128.0.0.1"), ("\nupstreams:", "\n upstreams:")])
def test_commands_survive_a_slip_in_or_beside_the_keys_that_lead_to_the_proxy(world, before, after):
    proxy = world.proxy()
    proxy.http("/healthz")
    assert before in (text := proxy.config_file.read_text())
    proxy.config_file.write_text(text.replace(before, after))
    assert [proxy.run(command).returncode for command in ("status", "health")] == [0, 0]


def test_rules_that_come_into_reach_after_the_start_are_not_overwritten(world):
    (link := world.folder / "state").symlink_to(mount := world.folder / "mounted-late")
    proxy = world.proxy(state_dir=link)
    saved = json.dumps({"version": 1, "rules": [{"name": NAME, "action": "block", "expires": None}]})
    world.file("ready/rules.json", saved).parent.rename(mount)
    wait_until(lambda: proxy.run("status").returncode == 0, timeout=20)
    result = proxy.run("block", "new.example")
    assert result.returncode == 1 and "Restart" in result.stderr
    assert proxy.restart().blocks(NAME)


def test_a_rule_that_could_not_be_saved_gets_a_last_chance_at_the_exit(world):
    proxy = world.proxy()
    proxy.http("/healthz")
    (obstacle := proxy.state_dir / "rules.json").mkdir()
    assert proxy.run("block", NAME).returncode == 1
    obstacle.rmdir()
    assert proxy.restart().blocks(NAME)


def test_a_proxy_that_hangs_is_not_healthy(world):
    proxy = world.proxy(admin={"listen": "off"})
    wait_until(lambda: proxy.run("status").returncode == 0)
    proxy.process.send_signal(signal.SIGSTOP)
    result = proxy.run("health")
    proxy.process.send_signal(signal.SIGCONT)
    assert result.returncode == 1 and "cannot talk to pinion" in result.stderr
