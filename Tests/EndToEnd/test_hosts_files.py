"""Hosts files and the local domain."""

import json

from harness import status, values, wait_until

HOSTS = """# The house
127.0.0.1 localhost
192.168.1.5\tNAS files.example   # in the cellar
fd00::5 nas
fe80::9%eth0 printer
"""


def test_each_name_answers_and_the_first_is_the_reverse_name(world):
    proxy = world.proxy(hosts_files=[world.file("hosts", HOSTS)])
    assert values(proxy.ask("nas")) == values(proxy.ask("files.example")) == ["192.168.1.5"]
    assert [values(proxy.ask(name, "AAAA")) for name in ("nas", "printer", "localhost")] == [
        ["fd00::5"],
        ["fe80::9"],
        ["::1"],
    ]
    assert values(proxy.ask("5.1.168.192.in-addr.arpa", "PTR")) == ["nas."] and proxy.resolves("www.files.example")
    proxy.stop()
    assert json.loads(proxy.run("explain", "nas", "--json").stdout)["records"] == ["A 192.168.1.5"]


def test_a_change_applies_by_itself_and_a_bad_line_is_named(world):
    proxy = world.proxy(hosts_files=[world.file("hosts", HOSTS)])
    world.file("hosts", "192.168.1.6 nas\n192.168.1.300 tv\n")
    wait_until(lambda: values(proxy.ask("nas")) == ["192.168.1.6"])
    wait_until(lambda: "hosts, line 2" in proxy.log)
    assert "hosts, line 2" in (result := proxy.run("check")).stdout + result.stderr


def test_a_blocklist_is_too_long_for_a_hosts_file(world):
    lines = "".join(f"0.0.0.0 n{number}.example\n" for number in range(20_001))
    result = world.proxy(start=False, hosts_files=[world.file("hosts", lines)]).run("check")
    assert result.returncode == 2 and "blocking.lists" in result.stdout + result.stderr


def test_the_local_domain_completes_short_names_and_keeps_the_rest(world):
    public, office = world.upstream(), world.upstream()
    proxy = world.proxy(public, office.entry(match_domains=["work.home.example"]), local_domain="Home.Example.",
                        hosts_files=[world.file("hosts", HOSTS)], records=["tv A 192.168.1.7"])
    assert [values(proxy.ask(f"{name}.home.example")) for name in ("nas", "tv")] == [["192.168.1.5"], ["192.168.1.7"]]
    assert values(proxy.ask("7.1.168.192.in-addr.arpa", "PTR")) == ["tv.home.example."]
    assert [status(proxy.ask(name)) for name in ("other.home.example", "home.example")] == ["NXDOMAIN", "NOERROR"]
    assert proxy.resolves("wiki.work.home.example") and not public.count("other.home.example")
