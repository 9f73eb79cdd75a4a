"""Names and MAC addresses from a DHCP server's lease file."""

import json
import os
import time

import pytest

from harness import wait_until

GAMES, ADS = "games.example", "ads.example"
TABLET, MAC = "127.0.0.21", "02:00:00:00:00:21"
KEA = "address,hwaddr,client_id,valid_lifetime,expire,subnet_id,fqdn_fwd,fqdn_rev,hostname,state,user_context\n"
BY_NAME = {"rules": [f"||{GAMES}^$client=tablet"]}


def dnsmasq(name, address=TABLET, mac=MAC, lasts=3600):
    return f"{int(time.time()) + lasts} {mac} {address} {name} *\n"


def kea(name, address=TABLET, mac=MAC, state=0):
    return f"{address},{mac},,3600,{int(time.time()) + 3600},1,0,0,{name},{state},\n"


def name_of(proxy, address=TABLET):
    return json.loads(proxy.run("explain", GAMES, "--client", address, "--json").stdout)["device"]


@pytest.mark.parametrize("line", [dnsmasq, lambda *fields: KEA + kea(*fields)], ids=["dnsmasq", "kea"])
def test_a_leased_name_covers_every_address_from_the_first_query(world, lan, line):
    child, parent = lan.device(2), lan.device(3)
    lan.proxy(blocking=BY_NAME, lease_files=[world.file("leases", line("Tablet", child.v4, child.mac))])
    assert child.blocks(GAMES, source=child.v6) and child.blocks(GAMES) and parent.blocked_on(GAMES) == []


def test_a_leased_name_gives_no_exception_and_never_passes_for_a_configured_one(world):
    leases = world.file("leases", dnsmasq("tablet") + dnsmasq("dads-laptop", "127.0.0.22", "02:00:00:00:00:22"))
    rules = [ADS, f"@@||{ADS}^$client=tablet", f"@@||{ADS}^$client=dads-laptop", f"||{GAMES}^$client=~tablet"]
    proxy = world.proxy(lease_files=[leases], devices=[{"name": "Dads-Laptop", "match": ["127.0.0.23"]}],
                        blocking={"rules": rules}, groups=[{"name": "adults", "clients": ["dads-laptop"], "rules": []}])
    assert [proxy.blocks(ADS, source=f"127.0.0.{number}") for number in (21, 22, 23)] == [True, True, False]
    assert proxy.blocks(GAMES, source=TABLET) and name_of(proxy, "127.0.0.22") is None
    proxy.configure(groups=[{"name": "adults", "clients": ["tablet"], "rules": []}])
    assert proxy.run("check").returncode == 2


def test_a_lease_ties_ipv6_addresses_to_a_device_configured_by_ipv4_address(world, lan):
    child = lan.device(2)
    child.ip(f"address delete {child.v4}/24 dev eth0")
    lan.proxy(lease_files=[world.file("leases", dnsmasq("*", child.v4, child.mac))],
              devices=[{"name": "tablet", "match": [child.v4]}], blocking=BY_NAME)
    assert child.blocks(GAMES, source=child.v6)


def test_a_file_that_its_server_keeps_open_is_followed_without_a_reload(world):
    path = world.file("leases", dnsmasq("tablet"))
    proxy = world.proxy(blocking=BY_NAME, lease_files=[path])
    with open(path, "r+b", buffering=0) as server:
        server.truncate(0)
        time.sleep(0.8)
        assert proxy.blocks(GAMES, source=TABLET) and proxy.problems() == []
        server.write(dnsmasq("phone").encode())
        wait_until(lambda: proxy.resolves(GAMES, source=TABLET))
    assert proxy.metric("pinion_reloads_total") == 0


def test_keas_leases_outlast_its_clean_up_and_end_when_released(world):
    world.file("kea.csv.2", KEA + kea("tablet."))
    path = world.file("kea.csv", KEA)
    proxy = world.proxy(blocking=BY_NAME, lease_files=[path])
    assert proxy.blocks(GAMES, source=TABLET)
    with open(path, "a") as server:
        server.write(kea("tablet.", state=3))
    wait_until(lambda: proxy.resolves(GAMES, source=TABLET))


def test_a_name_ends_with_its_lease(world):
    proxy = world.proxy(blocking=BY_NAME)
    proxy.reload(lease_files=[world.file("leases", dnsmasq("tablet", lasts=3))])
    assert proxy.blocks(GAMES, source=TABLET)
    wait_until(lambda: proxy.resolves(GAMES, source=TABLET))


def test_a_damaged_file_is_reported_once_and_keeps_its_last_leases(world):
    path = world.file("leases", dnsmasq("tablet"))
    proxy = world.proxy(blocking=BY_NAME, lease_files=[path])
    world.file("leases", dnsmasq("phone")[:-12])
    wait_until(lambda: proxy.problems() == ["lease_file_skipped"])
    proxy.reload()
    assert proxy.blocks(GAMES, source=TABLET) and "line 1" in proxy.run("status").stdout
    check = proxy.run("check")
    assert check.returncode == 0 and "line 1" in check.stderr and proxy.log.count("is skipped") == 1
    world.file("leases", dnsmasq("phone"))
    wait_until(lambda: proxy.problems() == [] and name_of(proxy) == "phone")


def test_files_that_cannot_be_read_stop_neither_the_proxy_nor_the_others(world):
    os.mkfifo(world.folder / "pipe")
    bad = [world.folder / "later", world.folder / "pipe", world.folder, world.file("large", b"#" * (9 << 20))]
    proxy = world.proxy(lease_files=[*bad, world.file("leases", dnsmasq("tablet"))], start=False)
    assert name_of(proxy) == "tablet"
    assert len(proxy.start().problems()) == len(bad) and name_of(proxy) == "tablet"
    world.file("later", dnsmasq("phone", "127.0.0.22", "02:00:00:00:00:22"))
    wait_until(lambda: name_of(proxy, "127.0.0.22") == "phone")
