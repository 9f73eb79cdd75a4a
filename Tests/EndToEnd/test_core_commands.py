"""serve, check, query and health, as a user types them."""

import json
import socket

import pytest
import yaml

from harness import Client, answer, expected_address, new_port, wait_until


def test_version_help_and_bad_usage(world):
    assert world.run("--version").stdout.startswith("pinion 0.")
    assert "serve" in world.run("--help").stdout and "--upstream" in world.run("serve", "--help").stdout
    for arguments, words in [((), "Usage:"), (("chek",), '"check"'), (("check", "--confg", "a"), '"--config"')]:
        result = world.run(*arguments)
        assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


def test_check_prints_a_configuration_that_means_the_same(world):
    world.file("etc/ads.txt", "a.example\nb.example\nnot a rule at all\n")
    config = world.file("etc/pinion.yaml", "\ufeffcache:\r\n  size: 2 MiB\r\nblocking:\r\n  lists: ads.txt\r\n")
    first = world.run("check", "--config", config)
    assert first.returncode == 0 and yaml.safe_load(first.stdout)["cache"]["size"] == "2MiB"
    assert ["#", "ads.txt", "2", "1"] in [line.split()[:4] for line in first.stdout.splitlines()]
    assert "ads.txt:3" in first.stdout

    reports = [json.loads(world.run("check", "--json", env={"PINION_CONFIG": path}).stdout)
               for path in (config, world.file("again.yaml", first.stdout))]
    assert reports[0]["settings"] == reports[1]["settings"]
    assert [(item["rules"], item["skipped"]) for item in reports[0]["lists"]] == [(2, 1)]


def test_check_leaves_the_state_folder_and_the_network_alone(world):
    server, upstream = world.file_server({"/list": "a.example\n"}), world.upstream()
    proxy = world.proxy(upstream, start=False, blocking={"lists": ["builtin", server.url("/list")]})
    result = proxy.run("check")
    assert result.returncode == 0 and "not downloaded yet" in result.stdout
    assert not proxy.state_dir.exists() and not upstream.connections and not server.requests


def test_check_gives_the_warnings_that_serve_logs(world):
    encrypted = {"name": "other.example", "certificate": world.leaf.chain_file, "key": world.leaf.key_file,
                 "dot": f"127.0.0.1:{new_port()}"}
    proxy = world.proxy(world.upstream().entry(pins=[world.root.pin]), encrypted=encrypted)
    warnings = json.loads(proxy.run("check", "--json").stdout)["warnings"]
    assert {warning.split(":")[0] for warning in warnings} == {"upstream upstream1", "encrypted"}
    wait_until(lambda: all(warning in proxy.log for warning in warnings))


@pytest.mark.parametrize("command", ["check", "serve"])
@pytest.mark.parametrize("text, words", [
    ("blocking:\n  lists: [missing.txt]", "missing.txt"),
    ("blocking:\n  lists: [.]", "folder"),
    ("upstreams:\n  - {url: 'tls://127.0.0.1', ca_file: missing.pem}", "missing.pem"),
    ("upstreams:\n  - {url: 'tls://127.0.0.1', ca_file: bad.yaml}", "certificate"),
    ("upstreams:\n  - {url: 'tls://127.0.0.1', client_identity: {pkcs12: id.p12, password_file: pw}}", "password"),
    ("admin:\n  {certificate: chain.pem, key: other.key}", "key"),
], ids=["missing-list", "folder", "missing-ca", "not-a-ca", "wrong-password", "wrong-key"])
def test_a_bad_file_is_reported_at_its_line(world, command, text, words):
    world.file("id.p12", world.leaf.pkcs12_file("right").read_bytes())
    world.file("pw", "wrong-secret")
    world.file("chain.pem", world.leaf.chain_file.read_bytes())
    world.file("other.key", world.root.key_file.read_bytes())
    world.file("bad.yaml", text)
    result = world.run(command, "--config", "bad.yaml")
    assert result.returncode == 2 and result.stderr.startswith("bad.yaml:2: ") and words in result.stderr
    assert "wrong-secret" not in result.stderr


@pytest.mark.parametrize("path, words", [("missing.yaml", "no such file"), (".", "directory"), ("/dev/zero", "limit")])
def test_an_unreadable_configuration_never_gives_way_to_the_defaults(world, path, words):
    result = world.run("check", "--config", path)
    assert result.returncode == 2 and words in result.stderr


def test_flags_and_variables_override_the_file(world):
    upstream, port = world.upstream("udp"), new_port()
    arguments = ["--listen", f"127.0.0.1:{port}", "--upstream", upstream.url,
                 "--blocklist", world.file("ads", "ads.example\n")]
    variables = {"PINION_BLOCKING_RULES": "a.example,b.example", "PINION_UPSTREAMS": "udp://127.0.0.1:9"}
    proxy = world.proxy(start=False, arguments=arguments, env=variables, blocking={"rules": ["c.example"]})
    proxy.start(wait=False)
    wait_until(lambda: proxy.run("health").returncode == 0)
    client = Client("127.0.0.1", port)
    assert client.blocks("ads.example") and client.blocks("b.example") and client.resolves("c.example")
    assert upstream.count("c.example") == 1


def test_query_shows_answers_and_reasons(world):
    proxy = world.proxy(blocking={"rules": ["ads.example"]}, records=["nas.home.arpa A 192.168.1.5"],
                        listen=[f"0.0.0.0:{new_port()}"])
    assert f"IN A {expected_address('a.example')}" in proxy.run("query", "A.Example.").stdout
    assert expected_address("xn--bcher-kva.example") in proxy.run("query", "bücher.example").stdout
    assert "PTR nas.home.arpa." in proxy.run("query", "192.168.1.5").stdout
    assert "extended error 15 (blocked)" in proxy.run("query", "ads.example").stdout

    missing = proxy.run("query", "a.invalid")
    assert missing.returncode == 0 and "NXDOMAIN" in missing.stdout
    server = f"127.0.0.1:{proxy.port}"
    report = json.loads(world.run("query", "a.example", "aaaa", "--tcp", "--json", "--server", server).stdout)
    assert (report["rcode"], report["transport"]) == ("NOERROR", "tcp")
    assert [record["data"] for record in report["answer"]] == [expected_address("a.example", "AAAA")]


def test_query_follows_truncation_and_escapes_what_it_prints(world):
    records = [f'@ 60 TXT "\\027[2J{index}{"x" * 200}"' for index in range(10)]
    proxy = world.proxy(world.upstream(script=lambda query: answer(query, *records)))
    output = proxy.run("query", "big.example", "TXT").stdout
    assert "over TCP" in output and output.count("IN TXT") == 10 and "\x1b" not in output


@pytest.mark.parametrize("arguments", [("a..example",), ("a.example", "NOPE"), ("@127.0.0.1", "a.example"),
                                       ("https://a.example/",), ("a.example", "--server", "dns.example")])
def test_query_refuses_what_is_not_a_question(world, arguments):
    assert world.run("query", *arguments).returncode == 2


@pytest.mark.parametrize("command", [("health",), ("query", "a.example")])
def test_without_a_proxy_the_admin_address_is_named(world, command):
    proxy = world.proxy(start=False)
    result = proxy.run(*command)
    assert result.returncode == 1 and proxy.settings["admin"]["listen"] in result.stderr


@pytest.mark.parametrize("admin", ["http", "https", "off"])
def test_health_follows_the_proxy_and_not_its_upstreams(world, admin):
    settings = {"http": {}, "https": {"certificate": world.leaf.chain_file, "key": world.leaf.key_file},
                "off": {"listen": ""}}[admin]
    proxy = world.proxy(f"udp://127.0.0.1:{new_port()}", admin=settings)
    wait_until(lambda: proxy.run("health").returncode == 0)
    assert json.loads(proxy.run("health", "--json").stdout) == {"ready": True}
    assert proxy.stop() == 0
    result = proxy.run("health", "--json")
    assert result.returncode == 1 and json.loads(result.stdout)["ready"] is False


def test_health_gives_up_on_a_proxy_that_hangs(world):
    proxy = world.proxy(start=False)
    with socket.create_server(proxy.admin_address):
        assert proxy.run("health", timeout=20).returncode == 1


def test_commands_reach_the_proxy_when_a_list_has_gone(world):
    path = world.file("ads", "ads.example\n")
    proxy = world.proxy(blocking={"lists": [path]})
    path.unlink()
    assert proxy.run("query", "a.example").returncode == 0 and proxy.run("check").returncode == 2
