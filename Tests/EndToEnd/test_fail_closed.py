"""Nothing is sent without the verifier's verdict, and nothing unauthenticated is vouched for."""

import dns.flags
import pytest

from harness import HOST, Page, answer, question, wait_until

NAME = "shop.example"


@pytest.fixture(params=["refuses", "ignores"])
def other_libcurl(request, world):
    """The environment for a libcurl that, like one built on GnuTLS, never calls the hook that installs the policy."""
    library = world.library("skip_tls_hook.c", f"-DREFUSES={int(request.param == 'refuses')}")
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}


def test_no_query_leaves_through_a_libcurl_that_skips_the_policy(world, other_libcurl):
    upstream = world.upstream("doh")
    proxy = world.proxy(upstream, env=other_libcurl, timeout="1s")
    assert not proxy.resolves(NAME) and proxy.run("doctor").returncode == 1
    assert upstream.received == []


def test_no_download_leaves_through_a_libcurl_that_skips_the_policy(world, other_libcurl):
    server = world.file_server({"/ads.txt": Page(b"ads.example\n")}, world.leaf)
    proxy = world.proxy(start=False, env={"SSL_CERT_FILE": world.root.file}, records=[f"{HOST} A 127.0.0.1"],
                        blocking={"lists": [server.url("/ads.txt", HOST)]})
    assert proxy.run("lists", "update", env=proxy.env | other_libcurl).returncode == 1
    assert server.requests == []
    assert proxy.run("lists", "update").returncode == 0


@pytest.mark.parametrize("kind, address, is_kept", [
    ("dot", "10.9.9.53", True), ("doh", "10.9.9.53", True), ("udp", "127.0.0.1", True),
    ("udp", "10.9.9.53", False), ("tcp", "10.9.9.53", False)])
def test_the_ad_bit_is_kept_only_from_an_authenticated_link_or_loopback(world, network, kind, address, is_kept):
    network("address add 10.9.9.53/32 dev lo")
    proxy = world.proxy(world.upstream(
        kind, addresses=[address], script=lambda query: answer(query, "@ 300 A 192.0.2.1", flags=dns.flags.AD)))
    query = question(NAME)
    query.flags |= dns.flags.AD
    assert [bool(proxy.ask(query).flags & dns.flags.AD) for _ in ("forwarded", "cached")] == [is_kept] * 2


def test_outsiders_cannot_push_entries_out_of_the_query_log(world):
    proxy = world.proxy(allow_clients=["127.0.0.1/32"])
    assert proxy.resolves(NAME)
    for _ in range(2100):
        proxy.ask("outsider.example", source="127.0.0.2")
    wait_until(lambda: proxy.metric("pinion_queries_total", result="refused") == 2100)
    names = [entry["name"] for entry in proxy.api("queries?limit=1000").json()["queries"]]
    assert names == ["outsider.example"] * 20 + [NAME]
