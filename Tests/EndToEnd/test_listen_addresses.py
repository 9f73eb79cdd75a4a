"""Addresses that come after the start, several admin addresses, and the addresses that discovery gives."""

import http.client
import json
import os
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from device_support import encrypted
from harness import HOST, Client, new_port, wait_until
from host_support import add_link, as_real_root

NAME = "shop.example"
LATE = "10.45.0.1"


def absent(proxy):
    problems = json.loads(proxy.run("status", "--json").stdout)["problems"]
    return [problem["message"] for problem in problems if problem["kind"] == "address_absent"]


def health_status(host, port):
    with closing(http.client.HTTPConnection(host, port, timeout=5)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status


def answers_at(proxy, server):
    return all(proxy.run("query", NAME, "--server", server, *flags).returncode == 0 for flags in ([], ["--tcp"]))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("address, host", [(LATE, LATE), ("fd45::1", "[fd45::1]")])
def test_every_listener_answers_once_its_address_is_there(world, network, address, host, threads):
    ports = {kind: new_port() for kind in ("dns", "admin", "dot", "doh", "doh_plain")}
    at = {kind: f"{host}:{port}" for kind, port in ports.items()}
    proxy = world.proxy(listen=[f"127.0.0.1:{new_port()}", at["dns"]], admin={"listen": at["admin"]}, threads=threads,
                        encrypted=encrypted(world, dot=[at["dot"]], doh=[at["doh"]], doh_plain=[at["doh_plain"]]))
    assert proxy.resolves(NAME)
    wait_until(lambda: f"does not have the address {address} (listen)" in proxy.log)
    assert len(absent(proxy)) == 5 and address in proxy.run("status").stdout
    network(f"address add {address} dev lo" + " nodad" * (":" in address))
    wait_until(lambda: not absent(proxy))  # The kernel makes an IPv6 address usable in the background.
    late = Client(address, ports["dns"])
    assert late.resolves(NAME) and late.resolves(NAME, tcp=True) and health_status(address, ports["admin"]) == 200
    for kind in ("dot", "doh", "doh_plain"):
        Client(address, ports[kind]).stream().socket.close()


def test_a_port_in_use_is_an_error_at_an_absent_address_too(world):
    first = world.proxy(listen=[f"0.0.0.0:{new_port()}"])
    result = world.proxy(start=False, listen=[f"{LATE}:{first.port}"]).run("serve")
    assert result.returncode != 0 and "address in use" in result.stderr


def test_commands_pass_over_an_absent_address(world):
    proxy = world.proxy()
    proxy.configure(listen=[f"{LATE}:{proxy.port}", f"127.0.0.1:{proxy.port}"])
    assert f"from 127.0.0.1:{proxy.port}" in proxy.run("query", NAME).stdout


def test_whoever_has_an_absent_address_is_not_taken_for_this_pinion(world, network):
    network("route add local fd45::/64 dev lo")  # Reachable, like another host's, but not this host's to bind.
    admin = f"[fd45::1]:{new_port()}"
    other = world.proxy(admin={"listen": admin})
    wait_until(lambda: other.run("health").returncode == 0)
    stopped = world.proxy(start=False, admin={"listen": [f"127.0.0.1:{new_port()}", admin]})
    assert stopped.run("health").returncode == 1
    running = world.proxy(start=False, listen=["[fd45::1]:53"])
    running.start(wait=False)
    wait_until(lambda: running.run("health").returncode == 0)
    world.file("etc/resolv.conf", "")
    assert "does not have the address" in running.run("system", "use", "--dry-run", "--root", world.folder).stderr


@pytest.mark.parametrize("threads", [1, 2])
def test_a_link_local_listener_follows_its_interface(world, network, threads):
    port, admin = new_port(), new_port()
    proxy = world.proxy(listen=[f"127.0.0.1:{port}", f"[fe80::1%near]:{port}"], threads=threads,
                        admin={"listen": f"[fe80::1%near]:{admin}"})
    for _ in range(2):
        wait_until(lambda: len(absent(proxy)) == 2)
        add_link(network)
        wait_until(lambda: answers_at(proxy, f"[fe80::1%far]:{port}"))
        assert health_status("fe80::1%far", admin) == 200 and not absent(proxy)
        network("link delete near")
    assert proxy.resolves(NAME)


@as_real_root
@pytest.mark.parametrize("late, kept", [(f"{LATE}:53", 0), ("[fe80::1%near]:53", 1 << 10)])
def test_port_53_comes_after_root_has_gone(world, network, late, kept):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        proxy = world.proxy(world.upstream("udp"), listen=["127.0.0.1:53", late], user="nobody",
                            state_dir=f"{folder}/state")
        assert proxy.resolves(NAME)
        assert f"CapPrm:\t{kept:016x}" in Path(f"/proc/{proxy.process.pid}/status").read_text()
        add_link(network)
        network(f"address add {LATE} dev lo")
        wait_until(lambda: answers_at(proxy, late))
        assert proxy.stop() == 0


def test_several_admin_addresses(world):
    ports = [new_port(), new_port()]
    addresses = [f"{LATE}:{ports[0]}", f"127.0.0.1:{ports[0]}", f"[::1]:{ports[1]}"]
    proxy = world.proxy(admin={"listen": addresses})
    assert proxy.resolves(NAME) and proxy.run("health").returncode == 0
    assert health_status("127.0.0.1", ports[0]) == health_status("::1", ports[1]) == 200
    assert json.loads(proxy.run("check", "--json").stdout)["settings"]["admin"]["listen"] == addresses
    (proxy.state_dir / "admin.sock").unlink()
    assert proxy.run("health").returncode == 0 and proxy.run("pause", "1m").returncode == 0


def discovered(proxy):
    """The addresses of a discovery reply, which its hints and its additional records must agree on."""
    reply = proxy.ask("_dns.resolver.arpa", "SVCB")
    additional = {item.address for records in reply.additional for item in records}
    assert {records.name.to_text() for records in reply.additional} == {HOST + "."}
    for item in reply.answer[0]:
        assert {address for key in (4, 6) if key in item.params for address in item.params[key].addresses} == additional
    return additional


def test_discovery_follows_the_hosts_addresses(world, network):
    proxy = world.proxy(encrypted=encrypted(world, dot=[f":{new_port()}"], doh=[f":{new_port()}"]))
    assert discovered(proxy) == {"127.0.0.1", "::1"}
    add_link(network)
    network("address add 10.1.0.2/24 dev near", "address add fd01::2/64 dev near nodad",
            "address add fd01::3/64 dev near nodad preferred_lft 0")
    wait_until(lambda: discovered(proxy) == {"10.1.0.2", "fd01::2"})
    network("address delete 10.1.0.2/24 dev near", "address add 10.2.0.2/24 dev near")
    wait_until(lambda: discovered(proxy) == {"10.2.0.2", "fd01::2"})
    proxy.reload(records=[f"{HOST} A 192.168.1.2"])
    assert discovered(proxy) == {"192.168.1.2"}
