"""Lists that are behind a password, disabled or empty, and what `check` says of them."""

import base64
import json
import os
import shutil

import pytest
import yaml

from harness import REPOSITORY, Page, wait_until

PASSWORD = "xyzzy up:w@rd/+é"
CODED = "xyzzy%20up:w@rd%2F+%C3%A9"


def guarded(content, login=f"reader:{PASSWORD}"):
    expected = "Basic " + base64.b64encode(login.encode()).decode()
    return lambda request: content if request.headers.get("authorization") == expected else Page(status=401)


def with_login(url, login):
    return url.replace("://", f"://{login}@")


def list_error(proxy):
    return wait_until(lambda: json.loads(proxy.run("lists", "--json").stdout)["lists"][0]["last_error"])


@pytest.mark.parametrize("way", ["url", "token", "file"])
def test_a_password_is_sent_and_never_shown(world, way):
    server = world.file_server({"/ads": guarded(Page(status=302, headers={"Location": "/v2"})),
                                "/v2": guarded("ads.example\n"), "/token": guarded("ads.example\n", "xyzzy-token:")})
    source = {"url": with_login(server.url("/ads"), f"reader:{CODED}"),
              "token": with_login(server.url("/token"), "xyzzy-token"),
              "file": {"source": server.url("/ads"), "username": "reader",
                       "password_file": str(world.file("pw", f"\ufeff{PASSWORD}\r\n".encode()))}}[way]
    proxy = world.proxy(world.upstream(), blocking={"lists": [source]}, log={"level": "debug"})
    wait_until(lambda: proxy.blocks("ads.example"))
    results = [proxy.run(*command, *flag) for flag in ([], ["--json"])
               for command in (["check"], ["lists"], ["lists", "update"], ["explain", "ads.example"], ["status"])]
    assert [result.returncode for result in results] == [0] * len(results)
    shown = [proxy.log, proxy.http("/metrics").text, proxy.api("lists").text,
             *(result.stdout + result.stderr for result in results),
             *(path.read_bytes().decode("latin-1") for path in proxy.state_dir.glob("lists/*"))]
    header = server.requests[0].headers["authorization"].split()[1]
    assert [text for text in shown if "xyzzy" in text or header in text] == []


def test_a_password_does_not_follow_a_redirect_to_another_server(world):
    other = world.file_server({"/ads": guarded("ads.example\n")})
    server = world.file_server({"/ads": guarded(Page(status=302, headers={"Location": other.url("/ads")}))})
    proxy = world.proxy(world.upstream(), blocking={"lists": [with_login(server.url("/ads"), f"reader:{CODED}")]})
    assert "another server" in list_error(proxy)
    assert other.requests and not any("authorization" in request.headers for request in other.requests)


def test_a_refusal_says_what_to_do_and_a_mended_password_is_taken_up(world):
    url = world.file_server({"/ads": guarded("ads.example\n")}).url("/ads")
    assert "username and a password_file" in list_error(world.proxy(world.upstream(), blocking={"lists": [url]}))
    source = {"source": url, "username": "reader", "password_file": str(world.file("pw", "wrong"))}
    proxy = world.proxy(world.upstream(), blocking={"lists": [source]})
    assert "refused the user name or the password" in list_error(proxy)
    world.file("pw", PASSWORD.encode())
    wait_until(lambda: proxy.blocks("ads.example"))


@pytest.mark.parametrize("source, words", [
    ("https://reader:se/secret@lists.example/a", "%2F"), ("https://reader:s@e/secret@lists.example/a", "%2F"),
    ("https:/reader:secret@lists.example/a", "https://"), ("reader:secret@lists.example/a", "https://"),
    ("{source: 'https://lists.example/a', username: reader}", "both"),
    ("{source: 'https://lists.example/a', username: 'reader:secret', password_file: pw}", "colon"),
    ("{source: 'https://lists.example/a', username: reader, password: secret}", "password_file"),
    ("{source: 'https://lists.example/a', username: reader, password_file: gone}", "gone"),
    ("{source: 'https://reader:secret@lists.example/a', username: reader, password_file: pw}", "not both"),
    ("{source: pw, username: reader, password_file: pw}", "URL"),
])
def test_a_slip_in_the_login_is_explained_without_the_password(world, source, words):
    world.file("pw", "secret")
    result = world.run("check", "--config", world.file("a.yaml", f"blocking:\n  lists:\n    - {source}\n"))
    assert result.returncode == 2 and "a.yaml:3" in result.stderr and words in result.stderr
    assert "secret" not in result.stderr.replace(str(world.folder), "")
    assert result.stderr.splitlines()[-1].startswith("The configuration cannot be used")


def test_a_disabled_list_is_shown_and_keeps_its_download(world):
    server = world.file_server({"/ads": "ads.example\n"})
    proxy = world.proxy(world.upstream(), blocking={"lists": [server.url("/ads")]})
    wait_until(lambda: proxy.blocks("ads.example"))
    for path in proxy.state_dir.glob("lists/*"):
        os.utime(path, (0, 0))  # Long past the time for which a removed list's copy is kept.
    server.files.clear()
    proxy.reload(blocking={"lists": [{"source": server.url("/ads"), "enabled": False},
                                     {"source": "gone.txt", "enabled": False}]})
    assert proxy.resolves("ads.example") and proxy.run("lists", "update").returncode == 0
    assert proxy.run("lists").stdout.count(" disabled\n") == proxy.run("check").stdout.count(" disabled\n") == 2
    assert [item["enabled"] for item in json.loads(proxy.run("lists", "--json").stdout)["lists"]] == [False] * 2
    assert len(server.requests) == 1 and proxy.api("status").json()["problems"] == []
    proxy.reload(blocking={"lists": [server.url("/ads")]})
    assert proxy.blocks("ads.example")


def test_an_empty_list_draws_a_warning_and_check_ends_with_its_verdict(world):
    proxy = world.proxy(world.upstream(), blocking={"lists": [str(world.file("ads.txt", "# soon\n"))]})
    warning = "list ads.txt gives no rules: it is empty"
    wait_until(lambda: warning in proxy.log)
    result = proxy.run("check")
    assert warning in result.stderr and warning in proxy.run("lists").stderr
    assert result.stdout.splitlines()[-1] == "# The configuration is valid, with 1 warning."
    world.file("ads.txt", "ads.example\n")
    result = proxy.run("check")
    assert result.stdout.endswith("valid, with no warnings.\n") and "blocking" in yaml.safe_load(result.stdout)


def test_an_index_from_the_first_release_is_compiled_again_from_its_copy(world):
    """That release read `shop.` as a top-level domain, and skipped the address. Nothing serves the URL now."""
    proxy = world.proxy(world.upstream(), blocking={"lists": ["http://127.0.0.1:8099/ads.txt"]}, start=False)
    shutil.copytree(REPOSITORY / "Tests/EndToEnd/data/lists-v1", proxy.state_dir / "lists")
    proxy.start()
    assert proxy.blocks("ads.example") and proxy.blocks("shop.example") and proxy.resolves("tea.shop")
    assert proxy.metric("pinion_list_rules", list="ads.txt") == 3
