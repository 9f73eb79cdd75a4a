"""The commands that change a running proxy."""

import json
import signal

import pytest

from harness import answer, concurrently, values, wait_until

SHOP, ADS = "shop.example", "ads.example"


@pytest.fixture
def transport():
    return "dot"


@pytest.fixture
def proxy(world, upstream):
    return world.proxy(upstream, threads=2, blocking={"lists": [world.file("ads.txt", ADS)], "rules": ["more.example"]})


def rules(proxy):
    return [(rule["action"], rule["name"]) for rule in json.loads(proxy.output("rules", "--json"))["rules"]]


def test_a_pause_is_for_everyone_or_one_device(proxy):
    assert "127.0.0.9" in proxy.output("pause", "1h", "--client", "127.0.0.9")
    assert proxy.resolves(ADS, source="127.0.0.9") and proxy.blocks(ADS)
    proxy.output("pause", "1h")
    proxy.reload()
    assert proxy.resolves(ADS) and "paused for everyone" in proxy.output("status")
    proxy.output("resume", "--client", "127.0.0.9")
    assert proxy.metric("pinion_pauses") == 1
    assert proxy.output("resume") == "Blocking is on.\n" and proxy.blocks(ADS, source="127.0.0.9")


def test_a_pause_and_a_timed_rule_end_by_themselves(proxy):
    proxy.output("block", SHOP)
    proxy.output("allow", SHOP, "--for", "1h")
    assert proxy.resolves(SHOP)
    proxy.output("allow", SHOP, "--for", "300ms")
    proxy.output("pause", "300ms")
    wait_until(lambda: proxy.blocks(SHOP) and proxy.blocks(ADS))
    assert rules(proxy) == [("block", SHOP)] and proxy.api("status").json()["pauses"] == []


def test_rules_beat_all_others_and_survive_a_crash(proxy):
    proxy.output("allow", f"https://user@www.{ADS}:8443/page?x=1")
    proxy.output("allow", "*.MORE.example.", "--for", "1h")
    proxy.output("block", "bücher.example")
    proxy.stop(signal.SIGKILL)
    assert proxy.start().resolves(f"a.www.{ADS}") and proxy.blocks(ADS) and proxy.resolves("more.example")
    assert rules(proxy) == [("allow", f"www.{ADS}"), ("allow", "more.example"), ("block", "xn--bcher-kva.example")]
    proxy.output("rules", "remove", "more.example")
    assert proxy.blocks("more.example") and proxy.restart().blocks("more.example")
    assert proxy.run("rules", "remove", "more.example").returncode == 1


def test_rules_made_at_the_same_time_are_all_saved(proxy):
    names = [f"host{number}.example" for number in range(30)]
    assert all(concurrently(lambda name: proxy.api("rules", "POST", {"action": "block", "name": name}).json()["saved"],
                            names))
    proxy.stop(signal.SIGKILL)
    assert all(map(proxy.start().blocks, names))


@pytest.mark.parametrize("content", ['{"version": 1, "rules": [{"na', '{"version": 3, "rules": []}'])
def test_a_rule_file_that_cannot_be_read_is_never_overwritten(world, content):
    proxy = world.proxy(start=False)
    saved = world.file(proxy.state_dir / "rules.json", content)
    result = proxy.start().run("block", SHOP)
    assert result.returncode == 1 and "rules.json" in result.stderr and "rules.json" in proxy.log
    assert proxy.blocks(SHOP) and saved.read_text() == content


def test_flush_takes_one_domain_or_all(world, upstream):
    proxy = world.proxy(upstream)
    assert all(map(proxy.resolves, [SHOP, f"www.{SHOP}", "other.example"]))
    assert "2 answers" in proxy.output("flush", SHOP)
    assert proxy.resolves(SHOP) and proxy.resolves("other.example")
    assert (upstream.count(SHOP), upstream.count("other.example")) == (2, 1)
    assert json.loads(proxy.output("flush", "--json")) == {"removed": 2}


def test_reload_returns_with_the_result(world, proxy):
    world.file("ads.txt", SHOP)
    proxy.output("reload")
    assert proxy.blocks(SHOP)
    (world.folder / "ads.txt").unlink()
    result = proxy.run("reload")
    assert result.returncode == 2 and "ads.txt" in result.stderr and proxy.blocks(SHOP)


def test_status_shows_upstreams_and_lists_without_colour(proxy):
    assert proxy.resolves(SHOP) and proxy.blocks(ADS)
    text = proxy.output("status")
    rows = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}
    assert "1 forwarded, 1 blocked" in text and "\x1b" not in text
    assert rows["upstream1"][:3] == ["up", "1", "0"] and rows["ads.txt"][:2] == ["1", "1"]


def test_failures_say_what_is_wrong(world, proxy):
    def failure(*arguments, **options):
        result = proxy.run(*arguments, **options)
        return result.returncode, result.stderr

    proxy.http("/healthz")
    (proxy.state_dir / "admin.sock").unlink()
    for content, reason in [("another", "refused the token"), ("", "must hold")]:
        status, text = failure("status", env={"PINION_ADMIN_TOKEN_FILE": world.file("token", content)})
        assert status == 1 and reason in text
    status, text = failure("status", env={"PINION_STATE_DIR": world.folder / "elsewhere"})
    assert status == 1 and "elsewhere/admin.token" in text
    proxy.stop()
    status, text = failure("status")
    assert status == 1 and proxy.settings["admin"]["listen"] in text
    assert [failure(*words)[0] for words in (["pause", "soon"], ["allow", "a b"], ["log", "-n", "0"])] == [2, 2, 2]


def hotel(query):
    return answer(query, "@ 3600 A 10.1.0.1")


def test_the_portal_is_visible_never_cached_and_ends_by_itself(world, upstream):
    router, office = world.upstream("udp", script=hotel), world.upstream()
    proxy = world.proxy(upstream, office.entry(match_domains=["corp.example"]),
                        blocking={"rules": [ADS], "rebinding_protection": True})
    assert proxy.resolves(SHOP)
    proxy.output("portal", "1h", "--resolver", f"127.0.0.1:{router.port}")
    assert values(proxy.ask(SHOP)) == values(proxy.ask(SHOP)) == values(proxy.ask("new.example")) == ["10.1.0.1"]
    assert router.count(SHOP) == 2 and proxy.blocks(ADS) and proxy.resolves("wiki.corp.example")
    assert "clear text" in proxy.output("status") and "portal" in proxy.output("log", "new.example")
    assert proxy.metric("pinion_portal_open") == 1
    proxy.output("portal", "200ms", "--resolver", f"127.0.0.1:{router.port}")
    wait_until(lambda: "portal mode has ended" in proxy.log)
    assert proxy.resolves(SHOP) and proxy.resolves("new.example") and proxy.metric("pinion_portal_open") == 0


def test_the_portal_finds_the_resolver_that_dhcp_named(world, network):
    hide = 'mount --bind "$0" /etc/resolv.conf && mount -t tmpfs run /run && exec "$@"'
    own = world.file("resolv.conf", "nameserver 127.0.0.1\n")
    proxy = world.proxy(wrapper=["unshare", "--mount", "sh", "-c", hide, own])
    result = proxy.run("portal", "5m")
    assert result.returncode == 1 and "Join the network" in result.stderr
    network("link add uplink type veth peer name router", "link set uplink up", "link set router up",
            "address add 10.1.0.2/24 dev uplink", "route add default via 10.1.0.1")
    assert "to 10.1.0.1." in proxy.output("portal", "5m")
    world.file(f"/proc/{proxy.process.pid}/root/run/systemd/netif/leases/2", "DNS=10.1.0.53 10.1.0.54\n")
    assert "to 10.1.0.53, 10.1.0.54." in proxy.output("portal", "5m")
    assert proxy.output("portal", "off") == "Portal mode is off.\n"
