"""Passwords, one-time links, sessions, the read token, and the dashboard behind a reverse proxy."""

import hashlib
import hmac
import json
import os
import pty
import shutil
import signal
import subprocess
import tempfile
import termios
import time

import jsonschema
import pytest

from harness import BINARY, REPOSITORY, concurrently, new_port, wait_until
from host_support import as_real_root
from test_api import DASHBOARD, closed

PASSWORD = " caf\u00e9 horse \U0001f50b staple "
READ_TOKEN = "a token that only reads"


def call(proxy, route, method="GET", body=None, headers=None):
    content = None if body is None else json.dumps(body).encode()
    return proxy.http(f"/api/v1/{route}", method, content, DASHBOARD | (headers or {}))


def attempt(proxy, headers=None, **secret):
    return call(proxy, "session", "POST", secret, headers)


def browser(proxy, headers=None, **secret):
    response = attempt(proxy, headers, **secret or {"token": proxy.token})
    assert response.status == 200, response.text
    return {"Cookie": response.headers["Set-Cookie"].split(";")[0]}


def signed_in(proxy, *cookies):
    return [call(proxy, "status", headers=cookie).status == 200 for cookie in cookies]


def started(world, **settings):
    proxy = world.proxy(**settings)
    proxy.http("/healthz")
    return proxy


def with_password(world, **settings):
    proxy = started(world, **settings)
    assert proxy.run("password", input=PASSWORD + "\n").returncode == 0
    return proxy


def crash(proxy):
    proxy.stop(signal.SIGKILL)
    proxy.start().http("/healthz")


def scan(world, rows):
    """Reads rows of "0" and "1" as a phone would."""
    pixels = [" ".join(bit for bit in row for _ in range(4)) for row in rows for _ in range(4)]
    image = world.file("code.pbm", f"P1 {len(rows[0]) * 4} {len(pixels)}\n" + "\n".join(pixels) + "\n")
    return subprocess.check_output(["zbarimg", "--quiet", "--raw", "--nodbus", image], text=True).strip()


def test_the_routes_answer_as_described(world):
    proxy = started(world)
    description, cookie = closed(proxy.api("openapi.json").json()), browser(proxy)
    browser(proxy)
    other = proxy.api("sessions").json()["sessions"][0]["id"]
    for method, route, body in [("PUT", "password", {"password": PASSWORD}), ("POST", "login", None),
                                ("GET", "sessions", None), ("DELETE", f"sessions?id={other}", None),
                                ("GET", "session", None), ("DELETE", "session", None)]:
        assert route == "session" or call(proxy, route, method, body).status == 401
        response = call(proxy, route, method, body, cookie)
        assert response.status == 200, response.text
        answers = description["paths"]["/" + route.split("?")[0]][method.lower()]["responses"]
        schema = answers["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(response.json(), schema | {"components": description["components"]})


def test_a_password_is_kept_as_typed_and_only_as_a_hash(world):
    proxy = with_password(world, log={"level": "debug"})
    crash(proxy)
    assert call(proxy, "session").json() == {"signed_in": False, "has_password": True}
    cookie = browser(proxy, password=PASSWORD)
    assert call(proxy, "session", headers=cookie).json()["signed_in"] and proxy.api("status").json()["has_password"]
    for guess in ("", PASSWORD.strip(), PASSWORD.replace("\u00e9", "e\u0301"), proxy.token):
        assert attempt(proxy, password=guess).status == 401

    file = proxy.state_dir / "admin.password"
    stored = json.loads(file.read_text())
    expected = hashlib.scrypt(PASSWORD.encode(), salt=stored["salt"].encode(), n=4096, r=8, p=20, dklen=32)
    assert stored["scrypt"] == expected.hex() and file.stat().st_mode & 0o777 == 0o600
    written = proxy.log + file.read_text() + (proxy.state_dir / "sessions.json").read_text()
    assert "horse" not in written and cookie["Cookie"].split(".")[1] not in written
    file.unlink()
    assert signed_in(proxy, cookie) == [False] and "No password" in attempt(proxy, password=PASSWORD).text


@pytest.mark.parametrize("line", [PASSWORD.encode(), f"\ufeff{PASSWORD}\r\nmore\r\n".encode(),
                                  f"{PASSWORD}\r\n".encode("utf-16")], ids=["bare", "windows", "utf-16"])
def test_a_password_can_be_set_before_the_first_start(world, line):
    proxy = world.proxy(start=False)
    assert proxy.run("password", input=line, text=False).returncode == 0
    browser(proxy.start(), password=PASSWORD)


@as_real_root
@pytest.mark.parametrize("user", ["nobody", None])
def test_root_leaves_the_password_to_the_services_user(world, user):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chown(folder, 65534, 65534)
        proxy = world.proxy(world.upstream("udp"), start=False, user=user, state_dir=folder + "/state" * bool(user))
        assert proxy.run("password", input=PASSWORD).returncode == 0
        assert (proxy.state_dir / "admin.password").stat().st_uid == 65534


@pytest.mark.parametrize("typed, status", [(["long enough\n"] * 2, 0), (["long enough\n", "long enouhg\n"], 2),
                                           (["long en\x03"], 1)], ids=["same", "different", "cancelled"])
def test_the_prompt_shows_nothing_and_restores_the_terminal(world, typed, status):
    proxy = world.proxy(start=False)
    keyboard, terminal = pty.openpty()
    world.callback(os.close, keyboard)
    world.callback(os.close, terminal)
    process = subprocess.Popen([BINARY, "password", "--config", proxy.config_file], stdin=terminal, stdout=terminal,
                               stderr=terminal)
    shown = b""
    for prompt, line in zip([b"New password: ", b"Once more: "], typed):
        while not shown.endswith(prompt):
            shown += os.read(keyboard, 1000)
        os.write(keyboard, line.encode())
    assert process.wait(30) == status and b"long" not in shown + os.read(keyboard, 1000)
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    assert (proxy.state_dir / "admin.password").exists() == (status == 0)


def test_bad_input_gets_a_reason_and_changes_nothing(world):
    proxy = with_password(world)
    for line, reason in [(b"", "8 to 256"), (b"short\n", "8 to 256"), (b"x" * 257, "8 to 256"), (b"x" * 9999, "limit"),
                         (b"with\ta tab", "control"), (b"caf\xe9 in Latin-1", "UTF-8")]:
        result = proxy.run("password", input=line, text=False)
        assert result.returncode == 2 and reason in result.stderr.decode(), line
    for method, route, body, status in [
            ("PUT", "password", {"password": "short"}, 400), ("PUT", "password", {"password": 123456789}, 400),
            ("PUT", "password?password=long-enough", None, 400), ("GET", "password", None, 405),
            ("POST", "session", {}, 400), ("POST", "session", {"password": PASSWORD, "code": "a"}, 400),
            ("POST", "session", {"code": ""}, 401), ("PUT", "session", None, 405), ("DELETE", "sessions", None, 400),
            ("DELETE", "sessions?id=0", None, 404), ("POST", "login", {"url": "javascript://localhost"}, 400)]:
        response = call(proxy, route, method, body, {"Authorization": f"Bearer {proxy.token}"})
        assert response.status == status and response.json()["error"], (route, body)
    assert attempt(proxy, {"Host": "rebound.example"}, password=PASSWORD).status == 403
    browser(proxy, password=PASSWORD)


def test_a_new_password_ends_the_other_sessions_that_came_from_the_old(world):
    proxy = with_password(world)
    own, other, by_token = browser(proxy, password=PASSWORD), browser(proxy, password=PASSWORD), browser(proxy)
    invited = browser(proxy, code=call(proxy, "login", "POST", headers=other).json()["code"])
    assert call(proxy, "password", "PUT", {"password": "another password"}, own).status == 200
    crash(proxy)
    assert signed_in(proxy, own, by_token, other, invited) == [True, True, False, False]
    assert attempt(proxy, password=PASSWORD).status == 401 and browser(proxy, password="another password")


def test_guesses_take_little_memory_and_shut_out_no_other_way_in(world):
    proxy = with_password(world, admin={"trusted_proxies": ["127.0.0.1"]})
    cookie, growth = browser(proxy), proxy.watch_memory()
    statuses = concurrently(lambda n: attempt(proxy, {"X-Forwarded-For": f"10.0.0.{n}"}, password="guess").status,
                            range(40))
    assert set(statuses) == {401, 429} and growth() < 8_000_000

    assert 429 in [attempt(proxy, password="guess").status for _ in range(8)]
    assert attempt(proxy, password=PASSWORD).status == 429
    assert signed_in(proxy, cookie, browser(proxy), browser(proxy, code=proxy.api("login", "POST").json()["code"])) \
        == [True] * 3
    browser(proxy, {"X-Forwarded-For": "10.0.1.1"}, password=PASSWORD)


def test_a_link_scans_and_works_once_at_an_address_that_a_phone_can_reach(world, network):
    network("address add 192.168.7.2/24 dev lo")
    port = new_port()
    proxy = started(world, admin={"listen": f"0.0.0.0:{port}"})
    result = proxy.run("login")
    *picture, _, _, url = result.stdout.splitlines()
    halves = [str.maketrans("█▀▄ ", "0011"), str.maketrans("█▀▄ ", "0101")]
    assert scan(world, [line.translate(half) for line in picture for half in halves]) == url and not result.stderr
    address, code = url.split("#login=")
    assert address == f"http://192.168.7.2:{port}/" and address in proxy.log and "pinion login" in proxy.log
    statuses = concurrently(lambda _: attempt(proxy, {"Host": f"192.168.7.2:{port}"}, code=code).status, range(4))
    assert sorted(statuses) == [200, 401, 401, 401] and code not in proxy.log


def test_a_link_says_what_keeps_a_phone_out(world):
    proxy = started(world, admin={"hosts": ["dns.home.example"]})
    assert "set admin.listen to 0.0.0.0:" in proxy.run("login").stderr
    link = json.loads(proxy.run("login", "--json", "--url", "https://dns.home.example/pinion").stdout)
    assert link["url"] == f"https://dns.home.example/pinion/#login={link['code']}" and link["warning"] is None
    assert "admin.hosts" in proxy.run("login", "--url", "http://other.example").stderr
    without = world.proxy(admin={"listen": ""})
    wait_until((without.state_dir / "admin.sock").exists)
    assert "admin.listen is off" in without.run("login").stderr


def test_sessions_are_listed_and_ended_one_by_one_across_a_crash(world):
    proxy = started(world)
    phone = browser(proxy, {"User-Agent": "Mozilla/5.0 (Android 14; Mobile; rv:128.0) Gecko/128.0 Firefox/128.0"})
    laptop, tablet = browser(proxy), browser(proxy)
    crash(proxy)
    written = (proxy.state_dir / "sessions.json").stat().st_mtime_ns
    sessions = call(proxy, "sessions", headers=phone).json()["sessions"]
    [own] = [session for session in sessions if session["current"]]
    assert len(sessions) == 3 and (own["browser"], own["address"]) == ("Firefox on Android", "127.0.0.1")
    assert own["id"] in proxy.run("sessions").stdout and signed_in(proxy, laptop) == [True]
    assert (proxy.state_dir / "sessions.json").stat().st_mtime_ns == written

    unused = call(proxy, "login", "POST", headers=phone).json()["code"]
    assert proxy.run("sessions", "end", own["id"]).returncode == 0 and attempt(proxy, code=unused).status == 401
    assert call(proxy, "session", "DELETE", headers=tablet).status == 200
    crash(proxy)
    assert signed_in(proxy, phone, laptop, tablet) == [False, True, False]


def test_a_cookie_of_an_older_version_is_listed_and_works_until_the_token_changes(world):
    proxy = started(world, admin={"token_file": world.file("token", "first")})
    end = int(time.time()) + 600
    signature = hmac.new(hashlib.sha256(b"first").digest(), f"pinion session until {end}".encode(), "sha256")
    old = {"Cookie": f"pinion_session_{proxy.admin_address[1]}={end}.{signature.hexdigest()}"}
    assert signed_in(proxy, old, browser(proxy)) == [True, True]
    assert len(proxy.api("sessions").json()["sessions"]) == 2
    world.file("token", "second")
    proxy.reload()
    assert signed_in(proxy, old) == [False] and proxy.api("sessions").json() == {"sessions": []}


def test_a_token_signs_in_on_every_replica_and_each_can_end_that(world):
    admin = {"token_file": world.file("token", "shared")}
    first, second = started(world, admin=dict(admin)), started(world, admin=dict(admin))
    cookies = [browser(first), browser(first), browser(first, code=first.api("login", "POST").json()["code"])]
    name = f"pinion_session_{second.admin_address[1]}"
    ended, kept, by_link = ({"Cookie": name + "=" + cookie["Cookie"].split("=")[1]} for cookie in cookies)
    assert signed_in(second, ended, kept, by_link) == [True, True, False]
    [own] = [session for session in call(second, "sessions", headers=ended).json()["sessions"] if session["current"]]
    assert own["id"] in first.run("sessions").stdout and second.run("sessions", "end", own["id"]).returncode == 0
    crash(second)
    value = ended["Cookie"].split("=")[1]
    respelt = [{"Cookie": f"{name}={text}"} for text in ("0" + value, "+" + value, value.upper(), value + ".")]
    assert signed_in(second, kept, ended, *respelt) == [True] + [False] * 5


def test_a_token_keeps_a_browser_signed_in_when_the_state_folder_is_lost(world):
    proxy = with_password(world, admin={"token_file": world.file("token", "kept")})
    by_token, by_password = browser(proxy), browser(proxy, password=PASSWORD)
    proxy.stop()
    shutil.rmtree(proxy.state_dir)
    assert signed_in(proxy.start(), by_token, by_password) == [True, False]
    assert len(proxy.api("sessions").json()["sessions"]) == 1


def test_a_token_that_is_replaced_while_it_waits_opens_no_session(world):
    proxy = started(world, admin={"token_file": world.file("token", "first")})

    def act(number):
        if number < 8:
            return attempt(proxy, token="guess")
        time.sleep(0.3 if number == 8 else 0.6)
        if number == 8:
            return attempt(proxy, token="first")
        world.file("token", "second")
        return proxy.reload()

    concurrently(act, range(10))
    assert proxy.api("sessions").json() == {"sessions": []}


@pytest.mark.parametrize("content", ["", '{"version": 1, "sess', '{"version": 2, "sessions": []}'])
def test_damaged_files_let_nobody_in_and_can_be_replaced(world, content):
    proxy = with_password(world)
    cookie = browser(proxy)
    proxy.stop()
    for name in ("admin.password", "sessions.json"):
        (proxy.state_dir / name).write_text(content)
    assert signed_in(proxy.start(), cookie) == [False] and attempt(proxy, password=PASSWORD).status == 401
    assert "admin.password" in proxy.log and "sessions.json" in proxy.log
    assert proxy.run("password", input=PASSWORD).returncode == 0
    fresh = browser(proxy, password=PASSWORD), browser(proxy)
    crash(proxy)
    assert signed_in(proxy, cookie, *fresh) == [False, True, True]


def test_without_a_state_folder_signing_in_works_and_nothing_is_said_to_be_saved(world):
    proxy = started(world, state_dir=world.file("file", "") / "state", admin={"token_file": world.file("token", "t")})
    cookie = browser(proxy)
    assert call(proxy, "password", "PUT", {"password": PASSWORD}, cookie).status == 503
    signed_out = call(proxy, "session", "DELETE", headers=cookie)
    assert signed_out.status == 200 and "Max-Age=0" in signed_out.headers["Set-Cookie"]
    other = browser(proxy)
    [session] = call(proxy, "sessions", headers=other).json()["sessions"]
    assert call(proxy, f"sessions?id={session['id']}", "DELETE", headers=other).status == 503
    assert signed_in(proxy, cookie, other) == [False, False]


def test_the_read_token_reads_only_settings_and_totals(world):
    proxy = started(world, admin={"read_token_file": world.file("read.token", READ_TOKEN + "\r\n")})
    reader = {"Authorization": f"Bearer {READ_TOKEN}"}
    for route in ("status", "lists", "rules", "services", "activity?since=2020-01-01", "openapi.json", "edits",
                  "explain?name=a.example", "catalogue", "settings/lists", "settings/blocking"):
        assert call(proxy, route, headers=reader).status == 200, route
    changes = [(path[1:], method.upper()) for path, methods in proxy.api("openapi.json").json()["paths"].items()
               for method in methods if method in ("post", "put", "patch", "delete") and path != "/session"]
    private = ["queries", "top", "devices", "activity?client=127.0.0.1", "sessions", "backup"]
    for route, method in changes + [(route, "GET") for route in private]:
        assert call(proxy, route, method, headers=reader).status == 403, route
    assert attempt(proxy, token=READ_TOKEN).status == 403

    world.file("read.token", proxy.token)
    proxy.reload(expect="error")
    proxy.reload(admin={"read_token_file": None})
    assert call(proxy, "status", headers=reader).status == 401


@pytest.mark.parametrize("trusted", [True, False])
def test_only_a_trusted_proxy_speaks_for_the_browser(world, trusted):
    proxy = started(world, admin={"trusted_proxies": "127.0.0.1" if trusted else "10.0.0.1", "hosts": "dns.example"})
    forwarded = {"X-Forwarded-For": "10.9.9.9, 192.168.1.7", "X-Forwarded-Proto": "https", "Host": "dns.example"}
    field = attempt(proxy, forwarded, token=proxy.token).headers["Set-Cookie"]
    assert field.endswith("; Secure") == trusted
    assert proxy.api("sessions").json()["sessions"][0]["address"] == ("192.168.1.7" if trusted else "127.0.0.1")
    link = call(proxy, "login", "POST", headers=forwarded | {"Cookie": field.split(";")[0]}).json()
    assert link["url"].startswith(f"http{'s' * trusted}://dns.example/#login=")
    assert "Secure" not in attempt(proxy, {"X-Forwarded-Proto": "http"}, token=proxy.token).headers["Set-Cookie"]
    assert call(proxy, "session", headers={"X-Forwarded-For": "unknown"}).status == (400 if trusted else 200)


def test_not_everyone_can_be_a_trusted_proxy(world):
    result = world.run("check", "--config", world.file("a.yaml", "admin: {trusted_proxies: [0.0.0.0/0]}"))
    assert result.returncode == 2 and "only your reverse proxy" in result.stderr


def test_the_first_install_says_how_to_sign_in():
    script = ["sh", REPOSITORY / "Packaging/debian/postinst", "configure"]
    message = subprocess.check_output(script, text=True)
    assert "sudo pinion-lan" in message and "sudo pinion login" in message
    assert subprocess.check_output([*script, "1.0"]) == b""
