"""Upstreams at link-local addresses, and clear-text upstreams that are named like containers."""

import itertools
import json

import dns.flags
import pytest

from harness import HOST, answer, asked_name, error_text, new_port, question, usual_answer, wait_until
from host_support import add_link

NAME = "shop.example"
clear_text = pytest.mark.parametrize("kind", ["udp", "tcp"])
names = (f"host{number}.example" for number in itertools.count())


@pytest.mark.parametrize("kind, url, addresses", [
    ("udp", "udp://[fe80::2%near]:{}", None), ("tcp", "tcp://[fe80::2%25near]:{}", None),
    ("dot", "tls://[fe80::2%near]:{}#" + HOST, None), ("doh", "https://[fe80::2%near]:{}", None),
    ("doh1", "https://" + HOST + ":{}", ["fe80::2%near"])])
def test_a_link_local_upstream_is_found_when_its_interface_comes(world, network, kind, url, addresses):
    add_link(network)
    server = world.upstream(kind, addresses=["fe80::2%far"], certificate=world.intermediate.issue(HOST, "fe80::2"))
    proxy = world.proxy(server.entry(url=url.format(server.port), addresses=addresses))
    assert proxy.resolves(NAME) and "[fe80::2%near]" in proxy.run("doctor").stdout
    server.stop()
    network("link delete near")
    assert proxy.fails(next(names))
    add_link(network)
    server.start()
    wait_until(lambda: proxy.resolves(next(names)))


def test_the_portal_and_the_bootstrap_may_be_link_local(world, network):
    add_link(network)
    router = world.upstream("udp", addresses=["fe80::2%far"], script=lambda query: (
        answer(query, "@ 60 A 127.0.0.1") if asked_name(query) == HOST else usual_answer(query)))
    address = f"[fe80::2%near]:{router.port}"
    proxy = world.proxy(world.upstream().entry(addresses=None), bootstrap=[f"udp://{address}"])
    assert proxy.resolves(NAME) and router.count(HOST)
    assert address in proxy.run("portal", "1m", "--resolver", address).stdout
    assert proxy.resolves("login.example") and router.count("login.example") == 1


def test_a_clients_zone_is_ignored(world, network):
    add_link(network)
    port = new_port()
    proxy = world.proxy(listen=[f"127.0.0.1:{port}", f"[::]:{port}"], allow_clients=["127.0.0.1", "fe80::%near/64"],
                        groups=[{"name": "kids", "clients": ["fe80::/10", "fe80::2%near"], "rules": [NAME]}])
    assert "0.0.0.0" in proxy.run("query", NAME, "--server", f"[fe80::1%far]:{port}").stdout
    assert "kids" in proxy.run("explain", NAME, "--client", "fe80::2%near").stdout
    assert proxy.run("pause", "1m", "--client", "fe80::2%near").returncode == 0
    assert [pause["client"] for pause in json.loads(proxy.run("status", "--json").stdout)["pauses"]] == ["fe80::2"]


@clear_text
def test_localhost_is_as_good_as_its_address(world, kind):
    def validated(query):
        reply = usual_answer(query)
        reply.flags |= dns.flags.AD
        return reply

    server = world.upstream(kind, script=validated)
    proxy = world.proxy(f"{kind}://localhost:{server.port}")
    assert proxy.ask(question(NAME, want_dnssec=True)).flags & dns.flags.AD
    proxy.configure(bootstrap=[])
    assert json.loads(proxy.run("check", "--json").stdout)["warnings"] == []


class Containers:
    """A container engine's DNS, which knows one name, and a proxy that forwards to that name."""

    def __init__(self, world, kind, ttl, address="127.0.0.2", port=None, **settings):
        self.address, self.ttl, self.port = address, ttl, port or new_port()
        self.engine = world.upstream("udp", script=self.locate)
        self.proxy = world.proxy(f"{kind}://recursor:{self.port}", bootstrap=[self.engine], **settings)

    def locate(self, query):
        if self.address is None:
            return answer(query, status="NXDOMAIN", soa=(3600, 3600))
        return answer(query, f"@ {self.ttl} A {self.address}") if query.question[0].rdtype == 1 else answer(query)


@clear_text
def test_a_name_is_looked_up_again_when_its_ttl_ends(world, kind):
    containers = Containers(world, kind, ttl=1)
    _, new = (world.upstream(kind, addresses=[host], port=containers.port) for host in ("127.0.0.2", "127.0.0.3"))
    assert containers.proxy.resolves(NAME) and not new.received
    containers.address = "127.0.0.3"
    wait_until(lambda: containers.proxy.resolves(next(names)) and new.received, interval=0.1)


@clear_text
@pytest.mark.parametrize("manner", ["refusing", "silent"])
def test_a_name_is_looked_up_again_when_its_server_stops_answering(world, kind, manner):
    containers = Containers(world, kind, ttl=600)
    old, new = (world.upstream(kind, addresses=[host], port=containers.port) for host in ("127.0.0.2", "127.0.0.3"))
    assert all(containers.proxy.resolves(next(names)) for _ in range(5))
    assert containers.engine.count("recursor") == 2, "once for each family"
    containers.address = "127.0.0.3"
    if manner == "refusing":
        old.stop()
    else:
        old.freeze(new_connections=True)
    wait_until(lambda: containers.proxy.resolves(next(names)), interval=0.1)
    assert new.received


@clear_text
def test_a_container_may_start_after_pinion(world, kind):
    containers = Containers(world, kind, ttl=600, address=None)
    assert "cannot find the upstream's address" in error_text(containers.proxy.ask(NAME))
    world.upstream(kind, addresses=["127.0.0.2"], port=containers.port)
    containers.address = "127.0.0.2"
    wait_until(lambda: containers.proxy.resolves(next(names)), interval=0.1)


@clear_text
def test_the_last_address_serves_while_the_bootstrap_is_down(world, kind):
    containers = Containers(world, kind, ttl=1)
    world.upstream(kind, addresses=["127.0.0.2"], port=containers.port)
    assert containers.proxy.resolves(NAME)
    containers.engine.script = lambda query: None

    def has_asked_again():
        assert containers.proxy.resolves(next(names))
        return containers.engine.count("recursor") > 4

    wait_until(has_asked_again, interval=0.1)


@clear_text
def test_a_name_that_leads_back_to_pinion_is_a_loop(world, kind):
    port = new_port()
    proxy = Containers(world, kind, ttl=600, address="127.0.0.1", port=port, listen=[f"127.0.0.1:{port}"]).proxy
    assert proxy.fails(NAME)
    wait_until(lambda: "forwarding loop" in proxy.log)
