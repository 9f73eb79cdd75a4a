"""Routers without EDNS, and clients that send more than a query."""

import dns.message
import pytest

from harness import Response, answer, expected_address, question, usual_answer, values, wait_until

REJECTIONS = {
    "formerr": lambda query: answer(question(query.question[0].name, query.question[0].rdtype, False, id=query.id),
                                    status="FORMERR"),
    "notimp-with-opt": lambda query: answer(query, status="NOTIMP"),
    "no-question": lambda query: query.to_wire()[:2] + b"\x81\x01" + bytes(8),
    "header-with-counts": lambda query: query.to_wire()[:2] + b"\x81\x01" + query.to_wire()[4:12],
}


def old_router(world, transport="udp", rejection="formerr"):
    reject = REJECTIONS[rejection]
    return world.upstream(transport, script=lambda query: usual_answer(query) if query.edns < 0 else reject(query))


@pytest.mark.parametrize("rejection", REJECTIONS)
@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_a_router_is_asked_without_edns(world, transport, rejection):
    proxy = world.proxy(router := old_router(world, transport, rejection))
    assert proxy.resolves("a.example") and proxy.resolves("b.example")
    assert [item.message.edns for item in router.received] == [0, -1, -1]
    assert proxy.metric("pinion_upstream_errors_total") == 0 and proxy.run("doctor").returncode == 0


def test_a_probe_finds_that_an_old_router_is_back(world):
    (router := old_router(world)).stop()
    proxy = world.proxy(router, world.upstream(), strategy="ordered")
    assert proxy.resolves("a.example") and proxy.metric("pinion_upstream_up") == 1
    router.start()
    numbers = iter(range(10000))
    wait_until(lambda: proxy.resolves(f"n{next(numbers)}.example") and proxy.metric("pinion_upstream_up") == 2)
    assert [item.message.edns for item in router.received[:2]] == [0, -1]


def test_an_answer_without_its_signatures_is_a_last_resort_and_soon_forgotten(world):
    router = old_router(world)
    signed = question("a.example", want_dnssec=True)
    assert world.proxy(router, world.upstream(), strategy="ordered").ask(signed).answer[0].ttl == 300
    assert [item.message.edns for item in router.received] == [0]
    assert world.proxy(router).ask(signed).answer[0].ttl == 30


@pytest.mark.parametrize("strategy", ["ordered", "race"])
@pytest.mark.parametrize("manner", ["refusing", "silent"])
def test_the_last_resort_is_used_when_the_other_upstream_fails(world, strategy, manner):
    other = world.upstream("udp", script=lambda query: (
        Response(answer(query, status="REFUSED"), delay=0.05) if manner == "refusing" else None))
    proxy = world.proxy(old_router(world), other, strategy=strategy, cache={"min_ttl": "5m"})
    reply = proxy.ask(question("a.example", want_dnssec=True))
    assert values(reply) == [expected_address("a.example")] and reply.answer[0].ttl == 30


@pytest.mark.parametrize("tcp", [False, True], ids=["udp", "tcp"])
@pytest.mark.parametrize("edns", [False, True], ids=["plain", "edns"])
def test_bytes_after_the_last_record_go_nowhere(world, tcp, edns):
    proxy = world.proxy(upstream := world.upstream())
    reply = dns.message.from_wire(proxy.exchange(question("a.example", edns=edns).to_wire() + b"extra", tcp=tcp))
    assert values(reply) == [expected_address("a.example")] and b"extra" not in upstream.received[0].wire
