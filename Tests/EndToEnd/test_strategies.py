"""`strategy: spread` and `strategy: race`, over real connections."""

import time

import pytest

from harness import Response, answer, usual_answer, wait_until


def test_spread_shares_queries_evenly(world):
    servers = [world.upstream("udp") for _ in range(3)]
    proxy = world.proxy(*servers, strategy="spread")
    assert all(proxy.resolves(f"n{number}.example") for number in range(30))
    assert all(10 <= len(server.received) <= 12 for server in servers)


@pytest.mark.parametrize("transport", ["dot", "doh", "udp"])
def test_a_race_goes_to_the_first_good_answer_and_blames_no_loser(world, transport):
    failing = world.upstream(transport, script=lambda query: answer(query, status="SERVFAIL"))
    winner = world.upstream(transport, script=lambda query: Response(usual_answer(query), delay=0.05))
    slow = world.upstream(transport, script=lambda query: Response(answer(query, "@ 60 A 198.51.100.9"), delay=1.2))
    proxy = world.proxy(slow, failing, winner, strategy="race")
    assert all(proxy.resolves(f"n{number}.example") for number in range(5))
    wait_until(lambda: slow.count("n4.example") == 1)
    time.sleep(3.5)  # Longer than it takes to find a stall.
    assert proxy.metric("pinion_upstream_errors_total") == 0 and proxy.metric("pinion_upstream_up") == 3
