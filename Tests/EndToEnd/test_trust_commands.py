"""`pinion pins` and `pinion doctor`."""

import json
import socket

import pytest
import yaml

from harness import HOST, Response, answer, new_port, usual_answer
from trust_support import EVERY_TRANSPORT, spare_pin


def survey(world, server, *options, root=None):
    return world.run("pins", server.url, "--address", "127.0.0.1", "--ca-file", (root or world.root).file, *options)


@EVERY_TRANSPORT
def test_pins_prints_the_verified_chain_and_a_block_that_works(world, transport):
    stranger = world.authority()
    server = world.upstream(transport, chain=[world.intermediate, stranger])
    result = survey(world, server)
    assert result.returncode == 0 and stranger.pin not in result.stdout and "backup" in result.stdout
    [entry] = yaml.safe_load(result.stdout[result.stdout.index("upstreams:"):])["upstreams"]
    assert entry["pins"] == [world.root.pin, world.intermediate.pin] and not server.received
    assert world.proxy(entry).resolves("a.example")
    chain = json.loads(survey(world, server, "--json").stdout)["chain"]
    assert [(link["role"], link["pin"]) for link in chain] == [
        ("leaf", world.leaf.pin), ("intermediate", world.intermediate.pin), ("root", world.root.pin)]


def test_pins_recommends_nothing_from_a_chain_that_does_not_verify(world):
    server = world.upstream(certificate=world.authority("Portal \x1b[2J").issue())
    result = survey(world, server)
    assert result.returncode == 1 and "NOT verified" in result.stdout and "upstreams:" not in result.stdout
    assert "ca_file" in result.stderr and "\x1b" not in result.stdout + result.stderr
    server.stop()
    result = survey(world, server)
    assert result.returncode == 1 and "connection refused" in result.stderr
    assert world.run("pins", "udp://127.0.0.1").returncode == 2


def test_pins_looks_the_host_up_and_needs_no_client_certificate(world):
    server = world.upstream(client_authority=world.root, versions=("1.2", "1.2"))
    resolver = world.upstream(script=lambda query: answer(query, *["@ 60 A 127.0.0.1"][:query.question[0].rdtype == 1]))
    proxy = world.proxy(resolver, bootstrap=[resolver], start=False)
    result = proxy.run("pins", server.url, "--ca-file", world.root.file)
    assert result.returncode == 0 and world.root.pin in result.stdout and resolver.count(HOST)


def examine(proxy):
    result = proxy.run("doctor", "--json")
    return result.returncode, {item["name"]: item for item in json.loads(result.stdout)["upstreams"]}


@EVERY_TRANSPORT
def test_doctor_shows_each_step_of_a_healthy_upstream(world, transport):
    server = world.upstream(transport, staple=world.leaf.ocsp_response(),
                            script=lambda query: Response(usual_answer(query), delay=0.1))
    proxy = world.proxy(server.entry(pins=[world.root.pin, spare_pin(world)]), world.upstream("udp"), start=False)
    status, upstreams = examine(proxy)
    [seen] = upstreams["upstream1"]["addresses"]
    assert status == 0 and upstreams["upstream2"]["ok"]
    assert {key: seen[key] for key in ("ok", "tls_version", "protocol", "pins", "ocsp", "days_to_expiry")} == {
        "ok": True, "tls_version": "TLSv1.3", "protocol": {"doh": "h2"}.get(transport, transport), "pins": "matched",
        "ocsp": "good", "days_to_expiry": 29}
    assert seen["connect_ms"] >= 0 and seen["handshake_ms"] > 0 and seen["query_ms"] >= 100
    text = proxy.run("doctor").stdout
    assert all(part in text for part in (seen["cipher"], f"{world.root.pin} (pinned)", world.leaf.pin, "past pinion"))


def test_doctor_tells_the_causes_apart(world, transport):
    def serving(**options):
        return world.upstream(transport, **options)

    sound, closed, silent = serving(), serving(), serving()
    closed.stop()
    silent.freeze(new_connections=True)
    full = world.enter_context(socket.create_server(("127.0.0.1", new_port()), backlog=0))
    world.enter_context(socket.create_connection(full.getsockname()))  # Later connections get no reply.
    cases = {
        "closed": (closed.entry(), "blocked_port"),
        "dropped": (sound.entry(url=sound.url.replace(str(sound.port), str(full.getsockname()[1]))), "blocked_port"),
        "offline": (sound.entry(addresses=["2001:db8::53"]), "no_route"),
        "stalled": (silent.entry(), "blocked_port"),
        "proxy": (serving(certificate=world.authority().issue()).entry(ca_file=world.root.file), "intercepted"),
        "portal": (sound.entry(url=sound.url.replace(HOST, "dns.other.example")), "intercepted"),
        "web": (sound.entry(url=sound.url.replace(str(sound.port), str(world.file_server().port))), "intercepted"),
        "early": (serving(certificate=world.intermediate.issue(days=(3, 9))).entry(), "wrong_clock"),
        "rekeyed": (sound.entry(pins=[spare_pin(world)]), "changed_key"),
        "mutual": (serving(client_authority=world.root).entry(), "client_certificate"),
        "revoked": (serving(staple=world.leaf.ocsp_response("revoked")).entry(), "untrusted_server"),
        "mute": (serving(script=lambda query: None).entry(), "no_answer"),
        "failing": (serving(script=lambda query: answer(query, status="SERVFAIL")).entry(), "no_answer"),
    }
    entries = [entry | {"name": name} for name, (entry, _) in cases.items()]
    status, upstreams = examine(world.proxy(*entries, timeout="1500ms", start=False))
    problems = {name: item["addresses"][0]["problem"] for name, item in upstreams.items()}
    assert status == 1 and all(problem["advice"] and problem["message"] for problem in problems.values())
    assert {name: problems[name]["kind"] for name in cases} == {name: kind for name, (_, kind) in cases.items()}
    assert not sound.received


def test_doctor_blames_this_host_or_its_network_when_different_servers_fail_alike(world):
    def kinds(make_server, **keys):
        servers = [make_server(f"dns{count}.example") for count in (1, 2)]
        entries = [servers[0].entry(**keys), servers[1].entry(addresses=["127.0.0.1", "127.0.0.2"], **keys)]
        reports = [examine(world.proxy(*some, start=False))[1] for some in (entries[:1], entries)]
        return [{item["addresses"][0]["problem"]["kind"] for item in report.values()} for report in reports]

    def issuing(**options):
        return lambda name: world.upstream(certificate=world.intermediate.issue(name, **options))

    assert kinds(issuing(days=(-9, -1))) == [{"untrusted_server"}, {"wrong_clock"}]
    assert kinds(issuing(), pins=[spare_pin(world)]) == [{"changed_key"}, {"intercepted"}]


@EVERY_TRANSPORT
def test_doctor_passes_an_upstream_with_one_working_address_or_reported_pins(world, upstream):
    entry = upstream.entry(addresses=["127.0.0.2", "127.0.0.1"], pins=[spare_pin(world)], pin_mode="report")
    status, upstreams = examine(world.proxy(entry, start=False))
    assert status == 0 and [item["ok"] for item in upstreams["upstream1"]["addresses"]] == [False, True]
    assert upstreams["upstream1"]["addresses"][1]["pins"] == "mismatched"
    assert any("backup" in warning for warning in upstreams["upstream1"]["warnings"])


def test_doctor_fails_an_upstream_whose_host_cannot_be_found(world):
    resolver = world.upstream(script=lambda query: answer(query, status="NXDOMAIN"))
    proxy = world.proxy(world.upstream().entry(addresses=None), bootstrap=[resolver], start=False)
    result = proxy.run("doctor")
    assert result.returncode == 1 and "bootstrap" in result.stdout


@pytest.mark.parametrize("transport, foreign", [
    ("doh", ["853", "DoT", "UDP"]), ("dot", ["path", "UDP"]), ("doq", ["DoT", "path"]), ("h3", ["853", "DoT"]),
    ("udp", ["853", "DoT", "TLS", "path", "certificate"]), ("tcp", ["853", "DoT", "TLS", "path", "certificate"])])
def test_doctor_gives_only_advice_that_fits_the_transport(world, transport, foreign):
    (closed := world.upstream(transport)).stop()
    refusing = world.upstream(transport, script=lambda query: answer(query, status="REFUSED"))
    reports = examine(world.proxy(closed, refusing, start=False))[1].values()
    problems = [report["addresses"][0]["problem"] for report in reports]
    assert [problem["kind"] for problem in problems] == ["blocked_port", "no_answer"]
    assert [word for word in foreign for problem in problems if word in problem["advice"]] == []
