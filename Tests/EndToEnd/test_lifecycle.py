"""Starting, idling and stopping."""

import signal
import time

import pytest

from harness import Response, question, status, usual_answer, wait_until

NAME = "shop.example"


def test_the_port_opens_only_once_the_lists_are_in_force(world):
    listed = world.file("ads.txt", "".join(f"tracker{number}.example\n" for number in range(50000)))
    proxy = world.proxy(start=False, blocking={"lists": [listed]}).start(wait=False)

    def first_response():
        try:
            return [proxy.blocks("tracker49999.example")]
        except ConnectionRefusedError:
            return None

    assert wait_until(first_response, timeout=60, interval=0.001) == [True]


def test_health_does_not_depend_on_upstreams(world):
    upstream = world.upstream()
    upstream.stop()
    proxy = world.proxy(upstream, timeout="300ms")
    assert proxy.fails(NAME) and proxy.http("/healthz").status == proxy.http("/readyz").status == 200


def test_nothing_wakes_while_nothing_is_due(world):
    upstreams = [world.upstream(transport) for transport in ("dot", "doh", "udp", "dot")]
    upstreams[-1].stop()
    entries = [upstream.entry(match_domains=[f"{upstream.name}.example"]) for upstream in upstreams]
    listed = world.file("ads.txt", "ads.example\n")
    proxy = world.proxy(*entries, timeout="2s", threads=2, blocking={"lists": [listed]}, query_log={"mode": "disk"})
    assert [proxy.resolves(f"{upstream.name}.example") for upstream in upstreams] == [True, True, True, False]
    time.sleep(3)
    before = proxy.wakeups()
    time.sleep(5)
    assert proxy.wakeups() - before <= 2, "a timer that was armed for a finished query may still fire once"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_stopping_finishes_the_queries_in_flight(world, upstream, how):
    upstream.script = lambda query: Response(usual_answer(query), delay=0.5)
    proxy = world.proxy(upstream)
    with proxy.stream() as stream, proxy.open_socket() as datagrams, proxy.stream():
        stream.send(question("tcp.example"))
        datagrams.send(question("udp.example").to_wire())
        wait_until(lambda: upstream.count("tcp.example") and upstream.count("udp.example"))
        proxy.process.send_signal(how)
        assert stream.receive().answer and datagrams.recv(512)[3] & 15 == 0
        assert proxy.process.wait(2) == 0, "an idle connection is no reason to wait"


def test_stopping_takes_under_five_seconds_whatever_is_waiting(world):
    upstream = world.upstream(script=lambda query: None)
    proxy = world.proxy(upstream, timeout="30s")
    with proxy.stream() as stream:
        stream.send(question(NAME))
        wait_until(lambda: upstream.count(NAME))
        proxy.process.terminate()
        assert proxy.process.wait(5) == 0 and status(stream.receive()) == "SERVFAIL"


def test_a_restart_gets_its_ports_back_at_once(world):
    proxy = world.proxy()
    with proxy.stream() as stream:
        stream.send(question(NAME))
        assert stream.receive().answer and proxy.http("/healthz").status == 200
        assert proxy.restart().resolves(NAME, tcp=True)


def test_a_signal_right_after_the_start_is_handled(world):
    proxy = world.proxy()
    proxy.process.send_signal(signal.SIGHUP)
    assert proxy.resolves(NAME) and proxy.stop() == 0
