"""Records and rules on the CNAME targets and addresses of an upstream's answer."""

import json

import pytest

from harness import answer, asked_name, expected_address, status, usual_answer, values

PUBLIC = "45.0.0.1"


def aliases(ttl=300, **chains):
    """A script that leads the name whose first label is a key through its CNAMEs, to PUBLIC."""
    def script(query):
        targets = chains.get(asked_name(query).split(".")[0])
        if targets is None:
            return usual_answer(query)
        owners = ["@", *(f"{target}." for target in targets)]
        links = [f"{owner} {ttl} CNAME {target}" for owner, target in zip(owners, owners[1:])]
        return answer(query, *links, f"{owners[-1]} {ttl} A {PUBLIC}")
    return script


def explain(proxy, *words):
    return json.loads(proxy.run("explain", *words, "--json").stdout)


@pytest.mark.parametrize("settings", [
    {"records": ["home.example A 10.0.0.5"]}, {"records": ["*.example A 10.0.0.5"]},
    {"blocking": {"rules": ["||home.example^$dnsrewrite=10.0.0.5"]}},
], ids=["record", "wildcard", "rewrite"])
def test_a_target_gets_its_local_address_on_a_miss_and_on_a_hit(world, settings):
    upstream = world.upstream(script=aliases(photos=["cdn.net", "home.example", "edge.net"]))
    proxy = world.proxy(upstream, **settings)
    for _ in ("from the upstream", "from the cache"):
        assert values(proxy.ask("photos.net")) == ["cdn.net.", "home.example.", "10.0.0.5"]
    assert upstream.count("photos.net") == 1
    assert (status(reply := proxy.ask("photos.net", "AAAA")), values(reply)) == (
        "NOERROR",
        ["cdn.net.", "home.example."],
    )
    assert values(proxy.ask("photos.net", "CNAME"))[-1] == PUBLIC


def test_a_target_may_be_a_local_alias_that_leads_upstream_again(world):
    proxy = world.proxy(world.upstream(script=aliases(photos=["old.example"])), records=["old.example CNAME new.net"])
    assert values(proxy.ask("photos.net")) == ["old.example.", "new.net.", expected_address("new.net")]


@pytest.mark.parametrize("ttl", [0, 300])
def test_a_circle_through_the_upstream_ends(world, ttl):
    upstream = world.upstream(script=aliases(ttl, photos=["a.example"]))
    proxy = world.proxy(upstream, records=["a.example CNAME b.example", "b.example CNAME photos.net"])
    assert status(proxy.ask("photos.net")) == "SERVFAIL" and proxy.resolves("other.net")
    assert proxy.stop() == 0


@pytest.mark.parametrize("settings", [
    {"records": ["*.tube.example CNAME strict.tube.example"]},
    {"blocking": {"rules": ["||tube.example^$dnsrewrite=strict.tube.example"]}},
], ids=["wildcard", "rewrite"])
def test_an_alias_may_point_below_itself_even_if_the_target_is_an_alias_too(world, settings):
    proxy = world.proxy(world.upstream(script=aliases(strict=["edge.tube.example"])), **settings)
    assert values(proxy.ask("www.tube.example")) == ["strict.tube.example.", "edge.tube.example.", PUBLIC]
    assert values(proxy.ask("strict.tube.example")) == ["edge.tube.example.", PUBLIC]


@pytest.mark.parametrize(
    "types, direct, behind_alias", [("CNAME", False, True), ("~CNAME", True, False), ("A", True, False)]
)
def test_a_target_is_of_the_type_cname(world, types, direct, behind_alias):
    proxy = world.proxy(world.upstream(script=aliases(shop=["tracker.example"])),
                        blocking={"rules": [f"||tracker.example^$dnstype={types}"]})
    assert (proxy.blocks("tracker.example"), proxy.blocks("shop.net")) == (direct, behind_alias)


def test_a_pause_lifts_a_rewrite_that_blocks_but_not_one_that_answers(world):
    rules = [
        "||tracker.example^$dnsrewrite=0.0.0.0",
        "||gone.example^$dnsrewrite=REFUSED",
        "||nas.example^$dnsrewrite=10.0.0.5",
    ]
    proxy = world.proxy(world.upstream(script=aliases(a=["tracker.example"], b=["gone.example"], c=["nas.example"])),
                        blocking={"rules": rules})

    def ends():
        return [(values(reply) or [status(reply)])[-1] for reply in map(proxy.ask, ["a.net", "b.net", "c.net"])]

    assert ends() == ["0.0.0.0", "REFUSED", "10.0.0.5"]
    proxy.run("pause", "5m")
    assert ends() == [PUBLIC, PUBLIC, "10.0.0.5"]


@pytest.mark.parametrize("blocking", [
    {"addresses": ["45.0.0.0/24", "2a00:1::/32"]}, {"rules": ["||45.0.0.1^", "||2a00:1::7^"]},
], ids=["key", "rules"])
def test_an_address_in_the_answer_blocks_it(world, blocking):
    records = {
        "four": "A 45.0.0.1",
        "six": "AAAA 2a00:1::7",
        "hint": "HTTPS 1 . ipv4hint=45.0.0.1",
        "fine": "A 45.0.1.1",
    }
    upstream = world.upstream(
        script=lambda query: answer(query, f"@ 300 {records.get(asked_name(query).split('.')[0], 'TXT x')}")
    )
    proxy = world.proxy(upstream, blocking=blocking)
    for _ in ("from the upstream", "from the cache"):
        replies = [values(proxy.ask(f"{label}.net", record.split()[0])) for label, record in records.items()]
        assert replies == [["0.0.0.0"], ["::"], [], ["45.0.1.1"]]
    row = proxy.api("queries?search=four").json()["queries"][0]
    assert (row["result"], row["cause"], row["alias"]) == ("blocked", "address", None) and "45.0.0." in row["rule"]
    assert {"verdict": "blocked", "rule": row["rule"], "list": row["list"]}.items() <= explain(
        proxy, "four.net"
    ).items()
    proxy.run("allow", "four.net")
    assert values(proxy.ask("four.net")) == [PUBLIC]


def test_explain_agrees_with_the_log_and_without_a_proxy_says_what_it_has_not_seen(world):
    proxy = world.proxy(world.upstream(script=aliases(shop=["cdn.net", "x.tracker.example"])),
                        blocking={"lists": [world.file("ads", "a.example\ntracker.example\n")]})
    found = explain(proxy, "shop.net")
    assert {"verdict": "blocked", "alias": "x.tracker.example", "line": 2, "incomplete": False}.items() <= found.items()
    assert "It is an alias of x.tracker.example" in proxy.run("explain", "shop.net").stdout
    assert proxy.api("queries").json()["queries"] == [] and proxy.metric("pinion_list_hits_total", list="ads") == 0
    assert proxy.blocks("shop.net")
    [row] = proxy.api("queries").json()["queries"]
    assert (row["result"], row["alias"], row["list"]) == (found["verdict"], found["alias"], found["list"])
    proxy.stop()
    assert {"verdict": "forwarded", "incomplete": True}.items() <= explain(proxy, "shop.net").items()
    assert "since no proxy runs" in proxy.run("explain", "shop.net").stdout
    assert "Not seen" not in proxy.run("explain", "a.example").stdout


def test_explain_says_when_no_upstream_answers_and_reads_a_draft_by_itself(world):
    proxy = world.proxy(upstream := world.upstream(), timeout="500ms")
    upstream.stop()
    assert "since no upstream answered" in proxy.run("explain", "shop.net").stdout
    draft = world.file("draft.yaml", json.dumps(json.loads(proxy.run("check", "--json").stdout)["settings"]
                                                | {"blocking": {"lists": [], "rules": ["shop.net"]}}))
    assert json.loads(world.run("explain", "shop.net", "--json", "--config", draft).stdout)["verdict"] == "blocked"


@pytest.mark.parametrize("target", ["nas.lan", "files.lan", "wiki.lan"])
def test_a_public_alias_of_a_local_name_is_rebinding(world, target):
    office = world.upstream(script=lambda query: answer(query, "@ 60 A 10.0.0.9"))
    proxy = world.proxy(
        world.upstream(script=aliases(evil=[target], mine=[target])),
        office.entry(match_domains=["office.example"]),
        records=["nas.lan A 10.0.0.5", "files.lan CNAME nas.lan", "wiki.lan CNAME wiki.office.example"],
        blocking={"rebinding_protection": True, "rules": ["@@||mine.net^"]},
    )
    assert proxy.blocks("evil.net") and proxy.blocks("evil.net")
    assert values(proxy.ask("mine.net"))[-1] == values(proxy.ask(target))[-1] in ("10.0.0.5", "10.0.0.9")


def test_explain_refuses_and_fails_as_a_query_does_and_can_try_a_variable(world):
    proxy = world.proxy(records=["a.lan CNAME b.lan", "b.lan CNAME a.lan"])
    assert explain(proxy, "shop.net", "AXFR")["verdict"] == "refused" and not world.upstreams[0].count("shop.net")
    assert "SERVFAIL" in explain(proxy, "a.lan")["reason"]
    trial = {"PINION_BLOCKING_RULES": "shop.net"}
    assert (
        "--offline uses PINION_BLOCKING_RULES"
        in world.run("explain", "shop.net", "--config", proxy.config_file, env=trial).stderr
    )
    assert "blocked" in world.run("explain", "shop.net", "--offline", "--config", proxy.config_file, env=trial).stdout
