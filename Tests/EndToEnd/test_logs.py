"""The process log: its formats, its volume, and what it keeps to itself."""

import json
import signal

import pytest

from harness import Response, wait_until

CLIENT = "127.0.0.77"


def eventful_run(world, **log):
    """Successes, failures, bad input and a bad reload. Returns the whole log."""
    upstream = world.upstream("doh")
    proxy = world.proxy(upstream, log=log, timeout="300ms", blocking={"rules": ["||ads.example^"]})
    for name in ("secret.example", "secret.ads.example"):
        proxy.ask(name, source=CLIENT)
    proxy.exchange(bytes(12) + b"\x06secret", source=CLIENT)
    upstream.script = lambda query: Response(b"\x1b[2J\nforged", headers={"content-type": 'text/"html'})
    assert proxy.fails("secret.garbled.example", source=CLIENT)
    upstream.stop()
    assert all(proxy.fails(f"secret{number}.example", source=CLIENT, tcp=True) for number in range(3))
    proxy.reload("error", **{'odd "key"\n\x1b[2J': 1})
    assert proxy.stop() == 0
    return proxy.log


def test_the_text_log_names_events_but_no_query_or_client(world):
    log = eventful_run(world)
    assert "upstream1" in log and "odd" in log
    assert "secret" not in log and CLIENT not in log and "\x1b" not in log


@pytest.mark.parametrize("level", ["info", "debug"])
def test_the_json_log_is_one_object_a_line(world, level):
    entries = [json.loads(line) for line in eventful_run(world, format="json", level=level).splitlines()]
    assert len(entries) >= 3 and all({"time", "level", "message"} <= entry.keys() for entry in entries)
    assert not [entry for entry in entries if entry["level"] != "debug" and "secret" in str(entry)]


def test_a_higher_level_silences_a_healthy_run(world):
    proxy = world.proxy(log={"level": "error"})
    assert proxy.resolves("shop.example") and proxy.stop() == 0 and proxy.log == ""


def test_a_secret_in_an_upstreams_path_stays_out_of_logs_and_metrics(world):
    upstream = world.upstream("doh")
    upstream.stop()
    proxy = world.proxy(upstream.entry(name=None, url=upstream.url + "/a1b2c3"), timeout="300ms")
    assert proxy.fails("shop.example")
    assert "a1b2c3" not in proxy.http("/metrics").text
    assert proxy.stop() == 0 and "a1b2c3" not in proxy.log


def test_a_stream_of_failures_does_not_flood_the_log(world):
    proxy = world.proxy(world.upstream("doh", script=lambda query: Response(status=500)), timeout="20ms")
    assert all(proxy.fails(f"host{number}.example") for number in range(200))
    assert proxy.stop() == 0 and len(proxy.log.splitlines()) < 50


@pytest.mark.parametrize("reader", ["sleep 60", "true"], ids=["stuck", "gone"])
def test_a_log_that_nobody_reads_does_not_stop_the_service(world, reader):
    proxy = world.proxy(log={"level": "debug"}, wrapper=[
        "bash", "-c", f'exec "$@" > >(exec setpriv --pdeathsig KILL {reader}) 2>&1', "bash"])
    proxy.configure(**{"x" * 2000: 1})
    for _ in range(100):  # Each refusal quotes the long key, and together they overfill the pipe.
        proxy.process.send_signal(signal.SIGHUP)
        assert proxy.resolves("shop.example")
    wait_until(lambda: proxy.metric("pinion_reloads_total", result="error"))
    assert proxy.resolves("later.example") and proxy.stop() == 0
