"""pinion as a DoT and DoH server."""

import socket
import subprocess
import time
from contextlib import suppress

import dns.edns
import dns.message
import pytest
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError

from device_support import HTTP1, HTTP2, MESSAGE, DoT, encoded, encrypted, listener
from harness import (HOST, Response, answer, asked_name, concurrently, expected_address, question, status,
                     usual_answer, values, wait_until)
from trust_support import ACCEPTED, assert_verdicts, spare_pin

KIDS = [{"name": "kids", "clients": ["device:kids-ipad"], "rules": ["games.example"]}]
every_client = pytest.mark.parametrize("connect", [DoT, HTTP1, HTTP2])
every_http = pytest.mark.parametrize("connect", [HTTP1, HTTP2])


def script(query):
    name = asked_name(query)
    if name.startswith("slow"):
        return Response(usual_answer(query), delay=1.4 if name == "slower.example" else 0.5)
    if name == "large.example":
        return answer(query, *(f'@ 60 TXT "{count:0250}"' for count in range(240)))
    if name == "mixed.example":
        return answer(query, "@ 500 CNAME other.example.", "other.example. 40 A 192.0.2.1")
    return answer(query, status="SERVFAIL") if name == "broken.example" else usual_answer(query)


def serve(world, listeners=None, **settings):
    proxy = world.proxy(world.upstream(script=script), encrypted=encrypted(world, **listeners or {}), **settings)
    wait_until(lambda: proxy.http("/readyz").status == 200)
    return proxy


@every_client
def test_queries_take_the_same_path_as_on_port_53(world, connect):
    proxy = serve(world, blocking={"rules": ["ads.example"]})
    device = connect(world, proxy, source="127.0.0.9")
    assert proxy.resolves("a.example") and device.resolves("a.example") and device.resolves("b.example")
    assert values(device.ask("ads.example")) == ["0.0.0.0"] and device.ask("a.example", id=77).id == 77
    assert len(values(device.ask("large.example", "TXT", edns=False))) == 240
    assert proxy.metric("pinion_queries_total", result="cached") == 2
    wait_until(lambda: ("ads.example", "127.0.0.9") in [
        (item["name"], item["client"]) for item in proxy.api("queries").json()["queries"]])


@every_client
def test_a_response_is_padded_only_if_the_query_was(world, connect):
    device = connect(world, serve(world))
    padded = question("a.example", options=[dns.edns.GenericOption(dns.edns.PADDING, bytes(40))]).to_wire()
    assert [len(device.exchange(padded)) for _ in ("forwarded", "cached")] == [468, 468]
    assert not device.ask("a.example").options


@every_http
def test_get_and_the_lifetime_in_http_caches(world, connect):
    device = connect(world, serve(world))

    def get(name, kind="A"):
        return device.request("GET", f"/dns-query?ct=x&dns={encoded(question(name, kind, id=0).to_wire())}")

    assert values(get("a.example").message) == [expected_address("a.example")]
    replies = [get("mixed.example"), get("empty.example", "MX"), get("broken.example")]
    assert [reply.headers["cache-control"] for reply in replies] == ["max-age=40", "max-age=300", "max-age=0"]


@pytest.mark.parametrize("options", [["--http1.1"], ["--http2"], ["--http1.1", "--no-alpn"], ["--tls-max", "1.2"]])
def test_curl(world, options):
    url = f"https://127.0.0.1:{listener(serve(world), 'doh').port}/dns-query"
    body = subprocess.check_output(["curl", "-sSf", "--noproxy", "*", "--cacert", world.root.file, *options, "-H",
                                    f"content-type: {MESSAGE}", "--data-binary", "@-", url],
                                   input=question("a.example").to_wire())
    assert values(dns.message.from_wire(body)) == [expected_address("a.example")]


@every_http
def test_each_bad_request_gets_its_status(world, connect):
    proxy, wire, typed = serve(world), question("a.example").to_wire(), {"content-type": MESSAGE}
    response = answer(question("a.example")).to_wire()
    for request, expected in [
        (("GET", "/dns-query"), 400),
        (("GET", "/dns-query?dns=***"), 400),
        (("GET", "/dns-query?dns=AAAA"), 400),
        (("POST", "/dns-query", b"", typed), 400),
        (("POST", "/dns-query", response, typed), 400),
        *((("GET", path), 404) for path in ("/", "/metrics", "/api/v1/status", "/dns-queryx", "/dns-query/a/b")),
        (("POST", "/dns-query/" + 65 * "a", wire, typed), 404),
        (("PUT", "/dns-query", wire, typed), 405),
        (("HEAD", "/dns-query"), 405),
        (("POST", "/dns-query", bytes(65536), typed), 413),
        (("GET", "/dns-query?dns=" + 9000 * "A"), 414),
        (("POST", "/dns-query", wire, {"content-type": "text/plain"}), 415),
        (("POST", "/dns-query", wire), 415),
        (("POST", "/dns-query", wire, typed | {"content-encoding": "gzip"}), 415),
        (("POST", "/dns-query", wire, typed | {"cookie": 9000 * "a"}), 431),
    ]:
        reply = connect(world, proxy).request(*request)
        assert reply.status == expected and (expected != 405 or reply.headers["allow"] == "GET, POST"), request[:2]
    device = connect(world, proxy)
    assert status(dns.message.from_wire(device.exchange(wire[:-3]))) == "FORMERR" and device.resolves("a.example")


def test_http2_answers_out_of_order_and_survives_cancellations(world):
    device = HTTP2(world, serve(world))
    slow, cancelled = device.open_query("slow.example"), device.open_query("slow2.example")
    quick = {device.open_query(f"{count}.example"): f"{count}.example" for count in range(90)}
    device.session.reset_stream(cancelled, ErrorCodes.CANCEL)
    assert values(device.wait_for(slow).message) == [expected_address("slow.example")] and device.ended[-1] == slow
    assert all(values(device.replies[stream].message) == [expected_address(name)] for stream, name in quick.items())
    assert all(device.resolves("a.example") for _ in range(300))


def test_each_http2_response_ends_its_tls_record(world):
    device = HTTP2(world, serve(world))
    assert device.resolves("a.example")
    streams = [device.open_query("a.example") for _ in range(20)]
    while streams[-1] not in device.ended:
        before = len(device.ended)
        device.step()  # Reads one record.
        assert len(device.ended) <= before + 1


@every_http
def test_the_path_names_a_device_but_opens_no_door(world, connect):
    proxy = serve(world, groups=KIDS, allow_clients=["127.0.0.0/29"])
    for source in ("127.0.0.2", "127.0.0.3"):
        device = connect(world, proxy, source=source, path="/dns-query/Kids-iPad")
        assert values(device.ask("games.example")) == ["0.0.0.0"]
    assert connect(world, proxy).resolves("games.example")
    assert connect(world, proxy, path="/dns-query/other").resolves("games.example")
    assert status(connect(world, proxy, source="127.0.0.9", path="/dns-query/kids-ipad").ask("a.example")) == "REFUSED"


@every_client
def test_a_certificate_names_a_device_but_opens_no_door(world, connect):
    issuer = world.authority("Devices")
    proxy = serve(world, {"client_ca_file": issuer.file}, groups=KIDS, allow_clients=["127.0.0.0/29"])
    ipad, laptop = issuer.issue("kids-ipad"), issuer.issue("laptop")
    assert values(connect(world, proxy, ipad, path="/dns-query/laptop").ask("games.example")) == ["0.0.0.0"]
    assert connect(world, proxy, laptop, path="/dns-query/kids-ipad").resolves("games.example")
    assert status(connect(world, proxy, ipad, source="127.0.0.9").ask("a.example")) == "REFUSED"
    assert connect(world, proxy, issuer.issue("no name"), path="/dns-query/kids-ipad").resolves("games.example")
    for identity in (None, world.leaf, issuer.issue("kids-ipad", days=(-9, -1))):
        with pytest.raises(OSError):
            connect(world, proxy, identity).ask("refused.example")
    assert world.upstreams[0].count("refused.example") == 0


def test_a_resumed_session_keeps_the_device_but_not_past_its_certificate(world):
    issuer = world.authority("Devices")
    proxy = serve(world, {"client_ca_file": issuer.file}, groups=KIDS)
    ipad, end = issuer.issue("kids-ipad", days=(-1, 4 / 86400)), time.time() + 5
    resumed = []
    for connect in (DoT, HTTP2):
        first = connect(world, proxy, ipad)
        assert first.resolves("a.example")
        resumed.append(connect(world, proxy, resuming=first))
        assert values(resumed[-1].ask("games.example")) == ["0.0.0.0"] and resumed[-1].socket.session_reused
    time.sleep(max(end - time.time(), 0))
    for device in resumed:
        with pytest.raises(OSError):
            type(device)(world, proxy, resuming=device).ask("a.example")


def test_a_certificate_for_another_name_draws_a_warning(world):
    assert "does not cover" not in serve(world).log
    proxy = serve(world, {"name": "dns.other.example"})
    wait_until(lambda: "does not cover dns.other.example" in proxy.log)


@pytest.mark.parametrize("threads", [1, 2])
def test_one_pinion_forwards_to_another_with_pins_and_mutual_tls(world, transport, threads):
    issuer = world.authority("Devices")
    inner = serve(world, {"client_ca_file": issuer.file}, groups=KIDS, threads=threads)
    origin, ipad = world.upstreams[0], issuer.issue("kids-ipad")
    url = f"{'tls' if transport == 'dot' else 'https'}://{HOST}:{listener(inner, transport).port}"
    keys = {"url": url, "pins": [world.root.pin, spare_pin(world)], "leaf_pins": [world.leaf.pin, spare_pin(world)],
            "client_identity": {"pkcs12": ipad.pkcs12_file("pw"), "password_file": world.file("password", "pw")}}
    outer = world.proxy(origin.entry(**keys))
    assert all(concurrently(outer.resolves, [f"{count}.example" for count in range(300)]))
    assert outer.blocks("games.example") and len(values(outer.ask("large.example", "TXT", tcp=True))) == 240
    assert outer.metric("pinion_upstream_errors_total") == 0
    assert_verdicts(world, {
        "sound": (origin, keys, ACCEPTED),
        "mispinned": (origin, keys | {"leaf_pins": [spare_pin(world)]}, "pin_mismatch"),
        "anonymous": (origin, keys | {"client_identity": None}, "client_certificate_missing"),
    })


def test_a_renewal_drops_no_client(world):
    chain, key = world.file("chain.pem", world.leaf.chain_file.read_bytes()), world.folder / "key.pem"
    proxy = serve(world, {"certificate": chain, "key": world.file(key.name, world.leaf.key_file.read_bytes())})
    devices, renewed = [connect(world, proxy) for connect in (DoT, HTTP1, HTTP2)], world.intermediate.issue()

    def serials():
        return {int(connect(world, proxy).socket.getpeercert()["serialNumber"], 16) for connect in (DoT, HTTP2)}

    world.file(chain.name, renewed.chain_file.read_bytes())
    wait_until(lambda: "does not match" in proxy.log)
    assert serials() == {world.leaf.x509.serial_number}
    waiting = devices[2].open_query("slow.example")
    devices[2].flush()
    world.file(key.name, renewed.key_file.read_bytes())
    wait_until(lambda: serials() == {renewed.x509.serial_number}, interval=0.1)
    assert values(devices[2].wait_for(waiting).message) and all(device.resolves("a.example") for device in devices)


def test_discovery_leads_to_both_listeners(world):
    proxy = serve(world)
    records = [item for records in proxy.ask("_dns.resolver.arpa", "SVCB").answer for item in records]
    assert {item.target.to_text() for item in records} == {HOST + "."}
    offered = {item.params[3].port: item for item in records}
    dot, doh = (offered[listener(proxy, kind).port] for kind in ("dot", "doh"))
    assert dot.params[1].ids == (b"dot",) and b"h2" in doh.params[1].ids and b"/dns-query{?dns}" in doh.to_wire()
    assert not world.proxy().ask("_dns.resolver.arpa", "SVCB").answer


@pytest.mark.parametrize("kind", ["dot", "doh"])
def test_weak_and_clear_text_clients_are_refused(world, kind):
    server = listener(serve(world), kind)

    def connects(*options):
        command = ["openssl", "s_client", "-connect", f"127.0.0.1:{server.port}", *options]
        return subprocess.run(command, input=b"", capture_output=True).returncode == 0

    assert connects("-tls1_2") and not connects("-tls1_1", "-cipher", "ALL:@SECLEVEL=0")
    assert not connects("-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA256")
    with server.stream() as stream:
        stream.socket.sendall(b"GET /dns-query HTTP/1.1\r\n\r\n")
        assert stream.is_closed(within=5)


def test_slow_handshakes_and_idle_connections_are_closed(world):
    proxy = serve(world, limits={"tcp_idle": "1s"})
    stalled = [world.enter_context(listener(proxy, kind).stream()) for kind in ("dot", "doh")]
    for stream in stalled:
        with suppress(OSError):
            stream.socket.sendall(b"\x16\x03\x01\x02\x00\x01")
    idle = []
    for connect in (DoT, HTTP1, HTTP2):
        idle.append(connect(world, proxy))
        assert idle[-1].resolves("a.example")
    assert all(concurrently(lambda connect: connect(world, proxy).resolves("slower.example"), [HTTP1, HTTP2]))
    while idle[2].farewell is None:
        idle[2].step()
    assert idle[2].farewell == ErrorCodes.NO_ERROR
    assert all(stream.is_closed(within=5) for stream in stalled + [device.stream for device in idle])


def test_pings_keep_no_connection_open(world):
    device = HTTP2(world, serve(world, limits={"tcp_idle": "300ms"}))
    with pytest.raises((OSError, ProtocolError)):
        for _ in range(250):
            device.session.ping(b"12345678")
            device.step()
            time.sleep(0.02)


def test_a_client_that_cancels_in_a_loop_is_cut_off(world):
    proxy = serve(world)
    device = HTTP2(world, proxy)
    for count in range(300):
        device.session.reset_stream(device.open_query(f"slow{count}.example"), ErrorCodes.CANCEL)
    while device.farewell is None:
        device.step()
    assert device.farewell == ErrorCodes.ENHANCE_YOUR_CALM and device.stream.is_closed(within=5)
    assert HTTP2(world, proxy).resolves("a.example") and len(world.upstreams[0].received) <= 202
    assert proxy.metric("pinion_limit_hits_total") >= 1


def test_unfinished_requests_and_unread_responses_are_bounded(world):
    proxy = serve(world, limits={"tcp_idle": "60s"})
    uploader, hoarder, trickler = HTTP2(world, proxy), HTTP2(world, proxy), HTTP1(world, proxy)
    trickler.socket.sendall(b"POST /dns-query HTTP/1.1\r\n")
    uploads = [uploader.open("POST", "/dns-query", {"content-type": MESSAGE}, end=False) for _ in range(2)]
    for stream in uploads:
        uploader.send_body(stream, bytes(50000))
    assert uploader.wait_for(uploads[1]).status == 429 and uploader.resolves("a.example")
    hoarder.grants_window = False
    downloads = [hoarder.open_query("large.example", "TXT") for _ in range(30)]
    wait_until(lambda: hoarder.step() or sum(hoarder.replies[stream].status == 0 for stream in hoarder.ended) >= 20)
    assert any(hoarder.replies[stream].status == 200 for stream in downloads)
    assert all(device.stream.is_closed(within=15) for device in (uploader, hoarder, trickler))


def test_encrypted_clients_share_the_connection_limit(world):
    proxy = serve(world, limits={"tcp_connections": 4})
    devices = []
    for connect in (HTTP2, HTTP1, DoT, HTTP2):
        devices.append(connect(world, proxy))
        assert devices[-1].resolves("a.example")
    with proxy.open_socket(socket.SOCK_STREAM):
        assert devices[0].stream.is_closed(within=5)
        assert all(device.resolves("b.example") for device in devices[1:])


def test_two_hundred_open_clients_are_served_and_leave_nothing_behind(world):
    proxy = serve(world, limits={"tcp_idle": "60s"})
    assert proxy.resolves("a.example")
    before = proxy.descriptors()
    devices = []
    for connect in 50 * [DoT, HTTP1, HTTP2, HTTP2]:
        devices.append(connect(world, proxy))
        assert devices[-1].resolves("a.example")  # At once: the first HTTP/1.1 request has a deadline.
    assert all(device.resolves("a.example") for device in devices)
    for device in devices:
        device.socket.close()
    wait_until(lambda: proxy.descriptors() <= before)
