"""Each reply is fitted to the client that asked, whether it was forwarded, cached or blocked."""

import random

import dns.edns
import dns.message
import dns.name
import pytest
from dns.flags import AA, AD, CD, DO, QR, RA, RD, TC

from harness import Response, answer, error_codes, error_text, question, status, usual_answer, values, wait_until

NAME = "shop.example"
RESERVED_FLAG = 0x0040


@pytest.fixture
def transport():
    return "dot"


@pytest.fixture(params=["forwarded", "cached", "blocked"])
def proxy(request, world):
    return world.proxy(cache={"size": 0 if request.param == "forwarded" else "1MiB"},
                       blocking={"rules": [NAME] if request.param == "blocked" else []})


def ask_twice(proxy, query, **options):
    proxy.ask(query, **options)
    return proxy.ask(query, **options)


def test_the_id_and_letter_case_are_the_clients(proxy):
    for identifier, name in [(0, "ShOp.ExAmPlE."), (65535, "sHoP.eXaMpLe.")]:
        response = proxy.ask(question(name, id=identifier))
        assert (response.id, response.question[0].name.to_text()) == (identifier, name)
        assert values(response)


def test_header_flags_follow_rfc_8906(proxy):
    for sent in (0, RD, RD | CD, RD | AD, RD | RESERVED_FLAG, RD | AA):
        response = ask_twice(proxy, question(NAME, flags=sent))
        assert status(response) == "NOERROR"
        assert response.flags & ~AA == QR | RA | sent & (RD | CD), f"sent {sent:#x}"


def test_edns_follows_rfc_8906(proxy):
    assert ask_twice(proxy, question(NAME, edns=False)).edns == -1
    odd = ask_twice(proxy, question(NAME, ednsflags=0x0100, options=[dns.edns.GenericOption(65001, b"?")]))
    assert (odd.edns, odd.ednsflags, status(odd)) == (0, 0, "NOERROR")
    assert all(option.otype == dns.edns.EDE for option in odd.options)
    assert ask_twice(proxy, question(NAME, want_dnssec=True)).ednsflags == DO
    query = question(NAME)
    query.use_edns(3)
    future = proxy.ask(query)
    assert (status(future), future.edns, values(future)) == ("BADVERS", 0, [])


def test_records_of_any_type_pass_unchanged(world, upstream):
    records = {
        "MX": "10 mail.shop.example.", "SRV": "1 2 443 web.shop.example.", "NS": "ns.shop.example.",
        "HTTPS": '1 . alpn="h2,h3"', "CAA": '0 issue "ca.example"', "TXT": '"a" "b c"', "PTR": "host.shop.example.",
        "SOA": "ns.shop.example. admin.shop.example. 1 2 3 4 5", "TYPE65400": r"\# 3 c00cff",
        "NAPTR": '1 2 "s" "SIP+D2U" "" _sip._udp.shop.example.',
    }
    proxy = world.proxy(upstream)
    for kind, data in records.items():
        upstream.script = lambda query: answer(query, f"@ 60 {kind} {data}")
        assert values(proxy.ask(NAME, kind)) == values(proxy.ask(NAME, kind)) == [data]


def test_unusual_names_keep_their_labels(world, upstream):
    proxy = world.proxy(upstream)
    longest = ".".join(["a" * 63] * 3 + ["b" * 61])
    for name in (".", longest, r"a\.b.example", "a.b.example", r"\000\255\032.example"):
        assert status(proxy.ask(name)) == "NOERROR"
        assert upstream.received[-1].message.question[0].name == dns.name.from_text(name)


@pytest.mark.parametrize("offer, size, fits", [
    (None, 512, True), (None, 513, False), (100, 512, True), (800, 800, True), (800, 801, False),
    (4096, 1232, True), (4096, 1233, False)])
def test_udp_replies_are_truncated_exactly_at_the_clients_limit(world, upstream, offer, size, fits):
    query = question(NAME, 65280, payload=offer) if offer else question(NAME, 65280, edns=False)
    spare = size - len(answer(query, r"@ 60 TYPE65280 \# 1 00").to_wire()) + 1
    upstream.script = lambda asked: answer(asked, rf"@ 60 TYPE65280 \# {spare} {'00' * spare}")
    proxy = world.proxy(upstream)
    for response in (proxy.ask(query), proxy.ask(query)):
        assert (not response.flags & TC, bool(response.answer), response.edns) == (fits, fits, query.edns)
    assert len(proxy.exchange(query.to_wire(), tcp=True)) == size


def test_the_ad_bit_goes_only_to_clients_that_set_ad_or_do(world, upstream):
    def validated(query):
        return answer(query, "@ 60 A 192.0.2.1", flags=AD if query.flags & AD or query.ednsflags & DO else 0)

    upstream.script = validated
    proxy = world.proxy(upstream)
    asked = [question(NAME), question(NAME, flags=RD | AD), question(NAME, want_dnssec=True), question(NAME)]
    assert [bool(proxy.ask(query).flags & AD) for query in asked] == [False, True, True, False]


def test_of_an_upstreams_options_only_extended_errors_reach_the_client(world, upstream):
    def with_options(query):
        response = answer(query, status="SERVFAIL")
        response.use_edns(0, options=[dns.edns.GenericOption(3, b"node7"), dns.edns.EDEOption(6, "bad signature"),
                                      dns.edns.GenericOption(12, bytes(400))])
        return response

    upstream.script = with_options
    proxy = world.proxy(upstream)
    response = proxy.ask(NAME)
    assert (len(response.options), error_codes(response), error_text(response)) == (1, [6], "bad signature")
    assert proxy.ask(question("other.example", edns=False)).edns == -1


def test_other_opcodes_are_not_implemented(world, upstream):
    proxy = world.proxy(upstream)
    for opcode in (1, 2, 4, 5, 15):
        query = question(NAME)
        query.set_opcode(opcode)
        reply = proxy.exchange(query.to_wire())
        assert (reply[2] >> 3, reply[3] & 15) == (16 | opcode, 4)
    assert upstream.count(NAME) == 0


def header(questions=1, additional=0):
    return b"id\x01\x00" + bytes([0, questions, 0, 0, 0, 0, 0, additional])


QUESTION = b"\x04shop\x07example\x00\x00\x01\x00\x01"
OPT = b"\x00\x00\x29\x04\xd0\x00\x00\x00\x00"
MALFORMED = {
    "no question": header(0),
    "two questions": header(2) + QUESTION * 2,
    "question missing": header(),
    "class cut off": header() + QUESTION[:-1],
    "pointer to itself": header() + b"\xc0\x0c\x00\x01\x00\x01",
    "reserved label type": header() + b"\x41a\x00\x00\x01\x00\x01",
    "name of 256 bytes": header() + b"\x01a" * 126 + b"\x02aa\x00\x00\x01\x00\x01",
    "record missing": header(1, 1) + QUESTION,
    "two OPT records": header(1, 2) + QUESTION + (OPT + b"\x00\x00") * 2,
    "OPT data cut off": header(1, 1) + QUESTION + OPT + b"\x00\x09abc",
}


@pytest.mark.parametrize("tcp", [False, True], ids=["udp", "tcp"])
def test_malformed_queries_get_formerr(world, upstream, tcp):
    proxy = world.proxy(upstream)
    for flaw, wire in MALFORMED.items():
        response = dns.message.from_wire(proxy.exchange(wire, tcp=tcp))
        assert (response.id, status(response)) == (int.from_bytes(b"id", "big"), "FORMERR"), flaw
    assert proxy.metric("pinion_queries_total", result="malformed") == len(MALFORMED)
    assert upstream.count(NAME) == 0


def test_responses_and_scraps_get_silence(world):
    with world.proxy().open_socket() as client:
        for wire in (b"", header()[:11], usual_answer(question(NAME, id=1)).to_wire(), question(NAME, id=2).to_wire()):
            client.send(wire)
        assert dns.message.from_wire(client.recv(4096)).id == 2


@pytest.mark.parametrize("transport", ["dot", "doh"])
def test_random_damage_in_both_directions_is_survived(world, upstream):
    chance = random.Random(53)

    def damaged(message):
        wire = bytearray(message.to_wire())
        for position in chance.sample(range(2, len(wire)), 2):
            wire[position] = chance.randrange(256)
        return bytes(wire)

    upstream.script = lambda query: Response(damaged(answer(query, "@ 9 CNAME b.example.", "b.example 9 MX 1 c.")))
    proxy = world.proxy(upstream, timeout="200ms", blocking={"rules": ["ads.example"]})
    with proxy.open_socket() as client:
        for number in range(500):
            client.send(damaged(question(f"host{number}.example")))
            assert proxy.blocks("ads.example")
    upstream.script = usual_answer
    wait_until(lambda: proxy.resolves(NAME))
