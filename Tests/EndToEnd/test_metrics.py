"""What the query path counts."""

import subprocess
import time

from harness import asked_name, usual_answer


def test_each_query_counts_once_under_its_result(world):
    upstream = world.upstream(script=lambda query: usual_answer(query, ttl=1 if "old" in asked_name(query) else 60))
    proxy = world.proxy(upstream, timeout="1500ms", allow_clients=["127.0.0.1/32"],
                        blocking={"rules": ["ads.example"]})
    for name in ["old.example", "shop.example", *["shop.example"] * 3, *["ads.example"] * 4, *["localhost"] * 5]:
        proxy.ask(name)
    for _ in range(6):
        proxy.ask("shop.example", source="127.0.0.2")
    proxy.exchange(bytes(12))
    upstream.stop()
    time.sleep(1.1)
    assert proxy.resolves("old.example") and proxy.fails("new.example")
    expected = {"forwarded": 2, "cached": 3, "blocked": 4, "local": 5, "refused": 6, "malformed": 1, "stale": 1,
                "failed": 1}
    assert {result: proxy.metric("pinion_queries_total", result=result) for result in expected} == expected
    assert proxy.metric("pinion_queries_total") == sum(expected.values())
    assert proxy.metric("pinion_query_duration_seconds_count") == sum(expected.values())


def test_upstreams_report_their_queries_and_each_phase(world, upstream):
    proxy = world.proxy(upstream)
    assert all(proxy.resolves(f"host{number}.example") for number in range(3))
    assert proxy.metric("pinion_upstream_queries_total", upstream=upstream.name) == 3
    phases = {phase: proxy.metric("pinion_upstream_duration_seconds_count", upstream=upstream.name, phase=phase)
              for phase in ("connect", "tls", "query")}
    assert phases == {"connect": 1, "tls": 1, "query": 3}
    assert 0 < proxy.metric("pinion_upstream_duration_seconds_sum") < 5


def test_a_slow_handshake_is_not_part_of_the_query_phase(world, upstream):
    upstream.context.set_tlsext_servername_callback(lambda _: time.sleep(0.7))
    proxy = world.proxy(upstream)
    assert proxy.resolves("shop.example")
    tls, query = (proxy.metric("pinion_upstream_duration_seconds_sum", phase=phase) for phase in ("tls", "query"))
    assert query < 0.7 <= tls


def test_process_figures_agree_with_the_kernel(world):
    proxy = world.proxy()
    assert proxy.metric("pinion_build_info") == 1
    assert 0.8 < proxy.metric("process_resident_memory_bytes") / proxy.memory() < 1.2
    assert abs(proxy.metric("process_open_fds") - proxy.descriptors()) <= 3
    assert abs(proxy.metric("process_cpu_seconds_total") - proxy.processor_seconds()) < 0.1


def test_promtool_accepts_the_page_and_it_names_no_one(world):
    listed = world.file('odd "list\\.txt', "ads.example\n")
    proxy = world.proxy(world.upstream().entry(name='odd "name\\'), blocking={"lists": [listed]})
    assert proxy.resolves("secret.example", source="127.0.0.77") and proxy.blocks("secret.ads.example")
    page = proxy.http("/metrics").text
    result = subprocess.run(["promtool", "check", "metrics"], input=page, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert "secret" not in page and "127.0.0.77" not in page
