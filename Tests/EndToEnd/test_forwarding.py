"""Queries reach an upstream over each transport, and only good answers come back."""

import subprocess
import threading

import dns.edns
import dns.rdata
import dns.rrset
import pytest

from harness import (HOST, Response, answer, asked_name, concurrently, error_codes, error_text, expected_address,
                     question, status, usual_answer, values, wait_until)

NAME = "shop.example"
EVERY_TRANSPORT = pytest.mark.parametrize("transport", ["dot", "doh", "doh1", "udp", "tcp"])


def text_records(count):
    return lambda query: answer(query, *(f'@ 60 TXT "{number:0>250}"' for number in range(count)))


@EVERY_TRANSPORT
def test_an_answer_comes_back_over_udp_and_tcp(world, upstream):
    proxy = world.proxy(upstream)
    assert proxy.resolves("one.example")
    assert proxy.resolves("two.example", tcp=True)
    assert values(proxy.ask("one.example", "AAAA")) == [expected_address("one.example", "AAAA")]


@EVERY_TRANSPORT
def test_an_upstream_may_have_an_ipv6_address(world, transport):
    assert world.proxy(world.upstream(transport, addresses=["::1"])).resolves(NAME)


@EVERY_TRANSPORT
def test_the_largest_answer_arrives_whole(world, upstream):
    def largest(query):
        spare = 65535 - len(answer(query, r"@ 60 TYPE65280 \# 1 00").to_wire()) + 1
        return answer(query, rf"@ 60 TYPE65280 \# {spare} {'ab' * spare}")

    upstream.script = largest
    proxy = world.proxy(upstream)
    assert [len(proxy.exchange(question(NAME, 65280).to_wire(), tcp=True)) for _ in range(2)] == [65535, 65535]


@pytest.mark.parametrize("transport", ["dot", "doh", "doh1"])
def test_large_and_small_answers_share_a_connection_without_stalling(world, upstream):
    sizes = {f"n{number}.example": [1, 900, 1100, 5000, 40_000][number % 5] for number in range(150)}

    def sized(query):
        reply = answer(query)
        data = dns.rdata.GenericRdata(1, 65280, bytes(sizes.get(asked_name(query), 1)))
        reply.answer.append(dns.rrset.from_rdata(query.question[0].name, 60, data))
        return reply

    upstream.script = sized
    proxy = world.proxy(upstream)
    replies = concurrently(lambda name: proxy.ask(name, 65280, tcp=True), sizes)
    assert [len(reply.answer[0][0].data) for reply in replies] == list(sizes.values())
    # A second of silence would have brought a probe.
    assert {item.name for item in upstream.received} == set(sizes)


def test_dig_understands_the_answer(world):
    proxy = world.proxy()
    output = subprocess.check_output(["dig", "-p", str(proxy.port), "@127.0.0.1", NAME], text=True)
    assert "status: NOERROR" in output and expected_address(NAME) in output and "WARNING" not in output


@pytest.mark.parametrize("transport", ["dot", "doh", "doh1", "tcp"])
def test_one_connection_carries_query_after_query(world, upstream):
    proxy = world.proxy(upstream)
    assert all(proxy.resolves(f"host{number}.example") for number in range(20))
    assert len({id(item.connection) for item in upstream.received}) == 1


def test_queries_do_not_wait_for_each_other(world, upstream):
    upstream.script = lambda query: Response(usual_answer(query), delay=1 if "slow" in asked_name(query) else 0)
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    with proxy.stream() as stream:
        stream.send(*(question(f"slow{number}.example") for number in range(10)), question("quick.example"))
        order = [asked_name(stream.receive()) for _ in range(11)]
    assert order[0] == "quick.example" and len(set(order)) == 11
    assert len({id(item.connection) for item in upstream.received}) == 1


@EVERY_TRANSPORT
def test_a_burst_gets_each_client_its_own_answer(world, upstream):
    upstream.script = lambda query: Response(usual_answer(query), delay=hash(asked_name(query)) % 20 / 1000)
    proxy = world.proxy(upstream)
    names = [f"host{number}.example" for number in range(200)]
    responses = concurrently(lambda name: proxy.ask(question(name, id=7)), names)
    assert [values(response) for response in responses] == [[expected_address(name)] for name in names]


def test_clients_with_the_same_question_share_one_upstream_query(world, upstream):
    upstream.script = lambda query: Response(usual_answer(query), delay=0.3)
    proxy = world.proxy(upstream, cache={"size": 0})
    with proxy.stream() as stream:
        stream.send(*(question(name, id=number) for number, name in enumerate([NAME, NAME.upper(), NAME])))
        echoed = {response.id: response.question[0].name.to_text() for response in (stream.receive() for _ in "abc")}
    assert echoed == {0: "shop.example.", 1: "SHOP.EXAMPLE.", 2: "shop.example."}
    assert upstream.count(NAME) == 1


def test_answers_may_come_one_byte_at_a_time(world, upstream):
    upstream.write_size = 1
    assert world.proxy(upstream).resolves(NAME)


def test_encrypted_queries_hide_their_length_and_the_clients_options(world, upstream):
    options = [dns.edns.ECSOption("198.51.100.0", 24), dns.edns.GenericOption(10, b"a cookie"),
               dns.edns.GenericOption(12, bytes(300)), dns.edns.GenericOption(65001, b"device")]
    proxy = world.proxy(upstream)
    for length in (1, 40, 63):
        proxy.ask(question(f"{'a' * length}.{'b' * length}.example", options=options))
    proxy.ask(question(NAME, edns=False))
    assert {len(item.wire) for item in upstream.received} == {128, 256}
    assert {option.otype for item in upstream.received for option in item.message.options} == {12}
    assert upstream.received[0].connection.server_name == HOST


def test_doh_requests_follow_rfc_8484(world):
    upstream = world.upstream("doh")
    assert world.proxy(upstream.entry(url=upstream.url + "/profile?key=1")).resolves(NAME)
    request = upstream.received[-1]
    assert request.message.id == 0
    assert request.headers[":path"] == "/dns-query/profile?key=1"
    assert request.headers["content-type"] == request.headers["accept"] == "application/dns-message"


def test_doh_ignores_proxy_and_key_log_variables(world):
    keys = world.folder / "keys"
    variables = {name: "http://127.0.0.1:9" for name in ("https_proxy", "HTTPS_PROXY", "all_proxy")}
    assert world.proxy(world.upstream("doh"), env=variables | {"SSLKEYLOGFILE": keys}).resolves(NAME)
    assert not keys.exists() or not keys.read_text()


def test_clear_text_queries_are_hard_to_forge(world):
    upstream = world.upstream("udp")
    proxy = world.proxy(upstream)
    for number in range(100):
        proxy.ask(question(f"host{number}.example", id=1))
    identifiers = [item.message.id for item in upstream.received]
    assert len({(later - earlier) % 65536 for earlier, later in zip(identifiers, identifiers[1:])}) > 90
    assert len({item.source_port for item in upstream.received}) > 90


def test_a_udp_answer_with_the_wrong_id_does_not_end_the_wait_for_the_right_one(world):
    upstream = world.upstream("udp")
    forged = threading.Event()

    def forge_first(query):
        if forged.is_set():
            return usual_answer(query)
        forged.set()
        query.id ^= 1
        return answer(query, "@ 60 A 203.0.113.66")

    upstream.script = forge_first
    assert world.proxy(upstream).resolves(NAME)


def test_a_truncated_udp_answer_is_asked_again_over_tcp(world):
    upstream = world.upstream("udp", script=text_records(20))
    assert len(values(world.proxy(upstream).ask(NAME, "TXT", tcp=True))) == 20
    assert [item.connection is None for item in upstream.received] == [True, False]


BAD_ANSWERS = {
    "other-name": lambda query: usual_answer(question("other.example", id=query.id)),
    "other-type": lambda query: usual_answer(question(asked_name(query), "AAAA", id=query.id)),
    "not-a-response": lambda query: query,
    "cut-off": lambda query: usual_answer(query).to_wire()[:-13],
    "pointer-loop": lambda query: usual_answer(query).to_wire().replace(b"\xc0\x0c", b"\xc0\x1e"),
    "shorter-than-a-header": lambda query: query.to_wire()[:5],
}


@pytest.mark.parametrize("transport", ["dot", "doh", "udp"])
@pytest.mark.parametrize("flaw", BAD_ANSWERS)
def test_a_bad_answer_is_neither_passed_on_nor_cached(world, upstream, flaw):
    upstream.script = BAD_ANSWERS[flaw]
    proxy = world.proxy(upstream, timeout="300ms")
    response = proxy.ask(NAME)
    assert (status(response), values(response)) == ("SERVFAIL", [])
    assert error_codes(response) and error_text(response)
    upstream.script = usual_answer
    wait_until(lambda: proxy.resolves("other.example"))


@pytest.mark.parametrize("change", [{"status": 503}, {"headers": {"content-type": "text/html"}},
                                    {"status": 307, "headers": {"location": "/elsewhere"}}], ids=str)
@pytest.mark.parametrize("transport", ["doh", "doh1"])
def test_doh_needs_status_200_and_the_media_type(world, upstream, change):
    upstream.script = lambda query: Response(usual_answer(query), **change)
    assert world.proxy(upstream, timeout="1s").fails(NAME)
    assert {item.headers[":path"] for item in upstream.received} == {"/dns-query"}
