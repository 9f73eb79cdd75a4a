"""What is particular to DoQ and HTTP/3 upstreams. The trust tests cover them with the other transports."""

import json
import socket
import time

import dns.edns
import pytest

from harness import (HOST, QUIC_TRANSPORTS, Response, StreamFault, answer, asked_name, concurrently, error_text, framed,
                     question, usual_answer, wait_until)
from trust_support import error_reasons, spare_pin

NAME = "shop.example"
BAD = "bad.example"
NAMES = [f"host{number}.example" for number in range(10)]
ONLY_DOQ = pytest.mark.parametrize("transport", ["doq"])
ONLY_H3 = pytest.mark.parametrize("transport", ["h3"])


@pytest.fixture(params=QUIC_TRANSPORTS)
def transport(request):
    return request.param


def used(upstream):
    """The connections that carried queries."""
    return list(dict.fromkeys(item.connection for item in upstream.received))


def misbehave(upstream, fault):
    upstream.script = lambda query: fault(query) if asked_name(query).endswith(BAD) else usual_answer(query)


def drop_udp(world, address, port):
    hole = world.enter_context(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM))
    hole.bind((address, port))


def ask_at_once(proxy, names):
    with proxy.stream() as stream:
        stream.send(*map(question, names))
        return [stream.receive() for _ in names]


def test_queries_are_padded_have_id_0_and_share_a_connection(world, upstream, transport):
    keys = world.folder / "keys.log"
    proxy = world.proxy(upstream, env={"SSLKEYLOGFILE": keys})
    query = question(NAME)
    query.use_edns(options=[dns.edns.GenericOption(11, b"")])
    assert proxy.ask(query).answer
    assert all(response.answer for response in ask_at_once(proxy, [f"n{number}.example" for number in range(200)]))
    assert {(item.message.id, len(item.wire) % 128) for item in upstream.received} == {(0, 0)}
    assert {option.otype for item in upstream.received for option in item.message.options} == {12}
    assert used(upstream)[0].server_name == HOST and len(used(upstream)) <= 2
    if transport == "h3":
        assert upstream.received[0].headers == {
            ":method": "POST", ":scheme": "https", ":authority": f"{HOST}:{upstream.port}", ":path": "/dns-query",
            "content-type": "application/dns-message", "accept": "application/dns-message", "content-length": "128"}
    assert proxy.run("doctor").returncode == 0 and not keys.exists()


def test_large_answers_arrive_whole_beyond_the_first_window(world, upstream):
    text = " ".join(240 * [f'"{"x" * 250}"'])
    wire = answer(question(NAME, "TXT"), f"@ 0 TXT {text}").to_wire(max_size=65535)
    upstream.script = lambda query: b"\0\0" + wire[2:] if asked_name(query) == NAME else usual_answer(query)
    with world.proxy(upstream).stream() as stream:
        for _ in range(19):
            stream.send(question(NAME, "TXT"))
            assert len(stream.receive().answer[0][0].strings) == 240
    assert upstream.count(NAME) == 19
    assert len(used(upstream)) == 1


def test_a_server_may_demand_a_retry_and_give_credit_in_pieces(world, transport):
    assert world.proxy(world.upstream(transport, retry=True, stream_credit=40)).resolves(NAME)


def test_connections_may_end_in_any_way_without_costing_a_query(world, upstream):
    proxy = world.proxy(upstream)
    for manner in ("close", "reset", "goaway"):
        assert proxy.resolves(f"idle-{manner}.example")
        upstream.hang_up(manner)
        assert proxy.resolves(f"next-{manner}.example")
        names = [f"{manner}.{name}" for name in NAMES]
        upstream.script = lambda query: None
        with proxy.stream() as stream:
            stream.send(*map(question, names))
            wait_until(lambda: all(map(upstream.count, names)))
            upstream.script = usual_answer
            upstream.hang_up(manner)
            assert all(stream.receive().answer for _ in names)
    assert error_reasons(proxy, upstream.name) == set()


def test_a_connection_is_not_used_once_it_may_have_timed_out(world, transport):
    upstream = world.upstream(transport, idle_timeout=0.6)
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    time.sleep(0.7)
    assert proxy.resolves("later.example") and error_reasons(proxy, upstream.name) == set()
    assert [connection.is_resumed for connection in used(upstream)] == [False, True]


@ONLY_DOQ
def test_a_silent_connection_is_replaced(world, upstream):
    proxy = world.proxy(upstream, timeout="8s")
    assert proxy.resolves(NAME)
    upstream.freeze()
    assert all(concurrently(lambda name: proxy.resolves(name, timeout=6), NAMES))
    assert error_reasons(proxy, upstream.name) == {"stalled"}


@ONLY_DOQ
def test_missing_acknowledgements_end_a_connection(world, upstream):
    proxy = world.proxy(upstream, timeout="8s")
    # Where round trips are slow, the stall detector may come first.
    for attempt in range(5):
        assert all(proxy.resolves(f"{attempt}.{name}") for name in NAMES)
        upstream.freeze()
        assert proxy.resolves(f"{attempt}.{NAME}", timeout=9)
        if "stopped acknowledging" in proxy.log:
            break
    assert "stopped acknowledging" in proxy.log


def test_a_slow_name_is_not_taken_for_silence(world, upstream):
    misbehave(upstream, lambda query: Response(usual_answer(query), delay=1.5))
    assert world.proxy(upstream).resolves(BAD) and len(used(upstream)) == 1


def test_a_server_that_always_hangs_up_is_not_hammered(world, upstream):
    upstream.script = lambda query: upstream.hang_up("goaway")
    assert world.proxy(upstream, timeout="700ms").fails(NAME)
    assert len(upstream.connections) < 15


@ONLY_H3
def test_nor_is_one_that_goes_away_before_it_takes_a_query(world, transport):
    upstream = world.upstream(transport, is_going_away=True)
    assert world.proxy(upstream, timeout="700ms").fails(NAME)
    assert 1 < len(upstream.connections) < 8


@ONLY_H3
def test_a_rejected_request_is_sent_again_on_another_connection_but_not_without_end(world, upstream):
    rejection = StreamFault(reset_code=0x10B)
    proxy = world.proxy(upstream, timeout="1s")
    assert proxy.resolves(NAME)
    upstream.script = lambda query: rejection if len(upstream.connections) == 1 else usual_answer(query)
    assert proxy.resolves("later.example") and error_reasons(proxy, upstream.name) == set()
    upstream.script = lambda query: rejection
    assert proxy.fails(BAD) and upstream.count(BAD) < 10


def test_a_successor_takes_over_when_streams_run_out_and_the_old_connection_finishes(world, transport):
    upstream = world.upstream(transport, streams=16)
    misbehave(upstream, lambda query: Response(usual_answer(query), delay=0.3))
    proxy = world.proxy(upstream)
    with proxy.stream() as stream:
        stream.send(question(BAD))
        assert all(proxy.resolves(f"n{number}.example") for number in range(24))
        assert stream.receive().answer
    assert upstream.count(BAD) == 1 and len(used(upstream)) >= 2 and error_reasons(proxy, upstream.name) == set()
    wait_until(lambda: not used(upstream)[0].is_open)


@ONLY_DOQ
def test_slow_names_that_hold_every_stream_do_not_hold_up_others(world, transport):
    upstream = world.upstream(transport, streams=8)
    misbehave(upstream, lambda query: None)
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    with proxy.stream() as stream:
        stream.send(*(question(f"n{number}.{BAD}") for number in range(7)))
        assert proxy.resolves("quick.example")
        upstream.script = usual_answer
        upstream.hang_up()
    assert error_reasons(proxy, upstream.name) == set()


@ONLY_DOQ
def test_the_narrow_window_after_an_outage_widens_under_a_steady_load(world, upstream):
    delay, arrivals = 0.2, []

    def slowly(query):
        arrivals.append(time.monotonic())
        return Response(usual_answer(query), delay=delay)

    proxy = world.proxy(upstream, timeout="20s")
    assert proxy.resolves(NAME)
    upstream.script = lambda query: None
    with proxy.stream() as stream:
        stream.send(*map(question, NAMES))
        wait_until(lambda: all(map(upstream.count, NAMES)))
        upstream.script = usual_answer
        upstream.hang_up("reset")
        assert all(stream.receive().answer for _ in NAMES)
    upstream.script = slowly
    assert all(response.answer for response in ask_at_once(proxy, [f"n{number}.example" for number in range(100)]))
    # Queries that came within one delay were open at the same time.
    assert any(last - first < delay for first, last in zip(arrivals, arrivals[9:]))


@ONLY_DOQ
def test_addresses_that_drop_udp_refuse_it_or_have_no_route_are_passed_over(world, upstream):
    drop_udp(world, "::1", upstream.port)
    entry = upstream.entry(addresses=["::1", "192.0.2.1", "127.0.0.8", "127.0.0.1"])
    assert world.proxy(entry).resolves(NAME, timeout=1.8)


def test_where_udp_is_dropped_another_upstream_answers_and_commands_say_why(world, upstream):
    upstream.stop()
    drop_udp(world, "127.0.0.1", upstream.port)
    proxy = world.proxy(upstream, world.upstream(), strategy="ordered", timeout="1s")
    assert proxy.resolves(NAME)
    problem = json.loads(proxy.run("doctor", "--json").stdout)["upstreams"][0]["addresses"][0]["problem"]
    assert problem["kind"] == "blocked_port" and "UDP" in problem["advice"]


@ONLY_DOQ
def test_a_client_is_told_that_quic_may_be_dropped(world, upstream):
    upstream.freeze(new_connections=True)
    assert "may drop QUIC" in error_text(world.proxy(upstream, timeout="300ms").ask(NAME))


@ONLY_DOQ
def test_a_silent_bootstrap_is_not_taken_for_dropped_quic(world, upstream):
    bootstrap = world.upstream(script=lambda query: None)
    proxy = world.proxy(upstream.entry(addresses=[]), bootstrap=[bootstrap.entry()], timeout="300ms")
    assert "QUIC" not in error_text(proxy.ask(NAME)) and wait_until(lambda: bootstrap.count(HOST))


def test_doctor_tells_the_causes_apart(world, transport):
    def serving(**options):
        return world.upstream(transport, **options)

    sound, closed = serving(), serving()
    closed.stop()
    cases = {
        "blocked_port": closed.entry(),
        "no_route": sound.entry(addresses=["2001:db8::53"]),
        "intercepted": serving(certificate=world.authority().issue()).entry(ca_file=world.root.file),
        "wrong_clock": serving(certificate=world.intermediate.issue(days=(3, 9))).entry(),
        "changed_key": sound.entry(pins=[spare_pin(world)]),
        "client_certificate": serving(client_authority=world.root).entry(),
        "untrusted_server": serving(staple=world.leaf.ocsp_response("revoked")).entry(),
        "no_answer": serving(script=lambda query: answer(query, status="SERVFAIL")).entry(),
    }
    proxy = world.proxy(*(entry | {"name": kind} for kind, entry in cases.items()), start=False)
    upstreams = json.loads(proxy.run("doctor", "--json").stdout)["upstreams"]
    assert [item["addresses"][0]["problem"]["kind"] for item in upstreams] == list(cases) and not sound.received


@ONLY_DOQ
def test_a_proxy_is_never_bypassed(world, upstream):
    proxy = world.proxy(upstream, proxy="socks5://127.0.0.1:9", start=False)
    result = proxy.run("check")
    assert result.returncode == 2 and "cannot go through a proxy" in result.stderr
    proxy.configure(upstreams=[world.upstream()])
    result = proxy.run("pins", upstream.url, "--address", "127.0.0.1")
    assert result.returncode == 2 and "cannot go through a proxy" in result.stderr and not upstream.connections
    proxy.configure(upstreams=[upstream.entry(proxy="")])
    assert proxy.start().resolves(NAME)


def test_a_bad_stream_fails_only_its_query(world, upstream, transport):
    def raw(change):
        return lambda query: StreamFault(change(usual_answer(query).to_wire()), is_raw=True)

    faults = {"reset": (lambda query: StreamFault(reset_code=1), "gave the query up"),
              "garbage": (lambda query: b"\0\0garbage", "malformed")}
    faults |= {
        "doq": {"empty": (raw(lambda wire: b""), "malformed"),
                "short": (raw(lambda wire: framed(wire)[:-1]), "malformed"),
                "twice": (raw(lambda wire: 2 * framed(wire)), "malformed"),
                "id": (raw(lambda wire: framed(b"\0\7" + wire[2:])), "malformed"),
                "endless": (lambda query: StreamFault(bytes(1 << 20), is_raw=True, is_final=False), "malformed")},
        "h3": {"status": (lambda query: Response(usual_answer(query), status=503), "HTTP error"),
               "type": (lambda query: Response(usual_answer(query), headers={"content-type": "text/html"}), "not DNS"),
               "endless": (lambda query: StreamFault(bytes(1 << 20), is_final=False), "malformed")}}[transport]
    misbehave(upstream, lambda query: faults[asked_name(query).split(".")[0]][0](query))
    proxy = world.proxy(upstream)
    for name, (_, words) in faults.items():
        assert words in error_text(proxy.ask(f"{name}.{BAD}")), name
        assert proxy.resolves(f"after-{name}.example")
    [connection] = used(upstream)
    wait_until(lambda: connection.cancel_code == {"doq": 0x3, "h3": 0x10C}[transport])


@ONLY_H3
def test_an_http_caches_age_is_taken_off(world, upstream):
    upstream.script = lambda query: Response(answer(query, "@ 300 A 192.0.2.1"), headers={
        "age": "100", "content-type": "Application/DNS-Message; charset=binary"})
    assert 195 <= world.proxy(upstream).ask(NAME).answer[0].ttl <= 200


@pytest.mark.parametrize("transport, frame, code", [
    ("doq", b"\x21", 0x7),  # No such type.
    ("doq", b"\x0a\x03\x01x", 0x4),  # A stream of the server's own.
    ("doq", b"\x0e\x04\xbf\xff\xff\xff\x01x", 0x3),  # Data a gigabyte into the query's stream.
    ("h3", None, 0x105),  # DATA before HEADERS.
], ids=["unknown", "unasked", "beyond-credit", "http"])
def test_a_malformed_frame_ends_only_its_connection(world, upstream, frame, code):
    def once(query):
        upstream.script = usual_answer
        return upstream.send_frame(frame) if frame else StreamFault(b"\0\1x", is_raw=True)

    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    misbehave(upstream, once)
    assert proxy.resolves(BAD) and error_reasons(proxy, upstream.name) == {"closed"}
    assert wait_until(lambda: upstream.connections[0].close_code) == code


@ONLY_DOQ
def test_a_tls_key_update_ends_only_its_connection(world, upstream):
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    upstream.send_tls(b"\x18\0\0\1\0")
    assert wait_until(lambda: upstream.connections[0].close_code) == 0x10A  # RFC 9001 §6.
    assert proxy.resolves("later.example")


def test_a_server_without_transport_parameters_is_refused(world, transport):
    upstream = world.upstream(transport, has_parameters=False)
    assert "handshake failed" in error_text(world.proxy(upstream).ask(NAME)) and not upstream.received
    [first, *_] = wait_until(lambda: upstream.connections)
    assert wait_until(lambda: first.close_code) == 0x16D  # RFC 9001 §8.2.


@ONLY_DOQ
def test_answers_that_never_end_are_held_within_a_limit(world, upstream):
    misbehave(upstream, lambda query: StreamFault(bytes(60000), is_final=False))
    proxy = world.proxy(upstream, timeout="20s")
    assert proxy.resolves(NAME)
    with proxy.stream() as stream:
        stream.send(*(question(f"n{number}.{BAD}") for number in range(24)))
        assert all("too much at once" in error_text(stream.receive()) for _ in range(24 - 17))
        assert proxy.resolves("after.example")
        upstream.stop()


@ONLY_DOQ
def test_data_out_of_order_is_held_within_a_limit(world, transport):
    """ngtcp2 sets 8 KiB aside for a byte that follows a gap."""
    upstream = world.upstream(transport, streams=1000)
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    misbehave(upstream, lambda query: None)
    with proxy.stream() as first, proxy.stream() as second:
        for offset, stream in enumerate((first, second)):
            stream.send(*(question(f"n{number}.{BAD}") for number in range(offset, 480, 2)))
        wait_until(lambda: len(upstream.received) > 480)
        upstream.script = usual_answer
        frames = [b"\x0e" + (0x4000 + 4 * number).to_bytes(2, "big") + b"\1\1x" for number in range(1, 481)]
        for start in range(0, 480, 120):
            upstream.send_frame(b"".join(frames[start:start + 120]))
        assert first.receive().answer and "more than 3 MiB" in proxy.log
        upstream.stop()


@pytest.mark.parametrize("credit", ["streams", "stream_credit"])
def test_a_server_that_grants_nothing_gets_one_connection_and_another_answers(world, transport, credit):
    upstream = world.upstream(transport, **{credit: 0})
    second = world.upstream()
    proxy = world.proxy(upstream, second, strategy="ordered")
    assert all(response.answer for response in ask_at_once(proxy, NAMES))
    assert all(map(second.count, NAMES)) and not upstream.received and len(upstream.connections) == 1
