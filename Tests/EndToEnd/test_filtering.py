"""Lists and rules as a client sees them. The unit tests cover each syntax and the precedence."""

import gzip

import pytest

from harness import answer, asked_name, error_codes, error_text, status, usual_answer, values

FORMATS = {
    "hosts": "0.0.0.0 {0} www.{0}", "names": "{0}", "wildcard": "*.{0}", "adblock": "||{0}^",
    "dnsmasq": "address=/{0}/#", "unbound": 'local-zone: "{0}." always_null', "rpz": "{0} CNAME .\n*.{0} CNAME .",
    "regex": r"(^|\.){0}$",
}


def chain(*targets):
    """A script that sends each name that starts with "alias" through these CNAMEs."""
    def script(query):
        if not asked_name(query).startswith("alias"):
            return usual_answer(query)
        owners = ["@", *(f"{target}." for target in targets)]
        links = [f"{owner} 300 CNAME {target}" for owner, target in zip(owners, owners[1:])]
        return answer(query, *links, f"{owners[-1]} 300 A 45.0.0.1")
    return script


def test_every_format_blocks_and_is_counted_by_list(world):
    lists = [world.file(kind, line.format(f"{kind}.example") + "\nnot a rule\n") for kind, line in FORMATS.items()]
    proxy = world.proxy(blocking={"lists": lists})
    for kind in FORMATS:
        assert proxy.blocks(f"{kind}.example") and proxy.blocks(f"WWW.{kind}.example"), kind
        assert proxy.resolves(f"not{kind}.example"), kind
        counts = [proxy.metric(f"pinion_list_{name}", list=kind) for name in ("hits_total", "skipped_lines", "rules")]
        assert counts == [2, 1, 2 if kind in ("hosts", "rpz") else 1], kind


def test_a_large_packed_list_is_compiled_once_and_again_when_it_changes(world):
    def write(prefix):
        text = "".join(f"{prefix}{number}.example\r\n" for number in range(20000))
        return world.file("ads.gz", gzip.compress(text.encode("utf-16"), mtime=0))

    proxy = world.proxy(blocking={"lists": [write("old")]})
    [index] = proxy.state_dir.glob("lists/*.index")
    compiled = index.stat().st_ino
    write("old")
    proxy.reload()
    assert proxy.restart().blocks("old19999.example") and index.stat().st_ino == compiled
    write("new")
    proxy.reload()
    assert proxy.blocks("new19999.example") and proxy.resolves("old19999.example")


@pytest.mark.parametrize("content, cause", [
    ("<!DOCTYPE html>\n<p>a.example</p>", "web page"), (gzip.compress(b"a.example\n" * 100)[:-9], "cut off"),
    (b"PK\3\4 and so on", "zip"),
], ids=["html", "cut-off", "zip"])
def test_a_file_that_is_no_list_is_a_configuration_error(world, content, cause):
    result = world.proxy(start=False, blocking={"lists": [world.file("ads", content)]}).run("serve")
    assert result.returncode == 2 and "list ads" in result.stderr and cause in result.stderr


@pytest.mark.parametrize("response, code, addresses", [
    ("null_ip", "NOERROR", [["0.0.0.0"], ["::"], []]), ("nxdomain", "NXDOMAIN", [[]] * 3),
    ("nodata", "NOERROR", [[]] * 3), ("refused", "REFUSED", [[]] * 3),
])
def test_the_blocked_reply(world, response, code, addresses):
    proxy = world.proxy(blocking={"rules": ["ads.example"], "response": response, "ttl": "42s"})
    replies = [proxy.ask("ads.example", kind) for kind in ("A", "AAAA", "HTTPS")]
    assert list(map(values, replies)) == addresses and not world.upstreams[0].count("ads.example")
    for reply in replies:
        assert (status(reply), error_codes(reply)) == (code, [15])
        assert [records.ttl for records in reply.answer + reply.authority] == ([] if code == "REFUSED" else [42])


def test_only_the_allowlist_resolves_behind_everything(world):
    allowed = world.file("egress", "api.example\n")
    proxy = world.proxy(blocking={"lists": ["everything"], "allowlists": [allowed]})
    assert proxy.resolves("eu.api.example") and proxy.blocks("other.example") and proxy.blocks("example")


def test_only_a_trusted_list_gives_answers(world):
    lines = "192.0.2.9 hosts.{0}\n||rule.{0}^$dnsrewrite=192.0.2.9\n||alias.{0}^$dnsrewrite=shop.example\n"
    proxy = world.proxy(blocking={"lists": [
        world.file("theirs", lines.format("theirs.example")),
        {"source": world.file("mine", lines.format("mine.example")), "trusted": True}]})
    assert proxy.blocks("hosts.theirs.example") and proxy.resolves("rule.theirs.example")
    assert values(proxy.ask("hosts.mine.example")) == values(proxy.ask("rule.mine.example")) == ["192.0.2.9"]
    assert values(proxy.ask("rule.mine.example", "AAAA")) == []
    assert values(proxy.ask("alias.mine.example")) == ["shop.example.", *values(proxy.ask("shop.example"))]


def test_a_tracker_anywhere_in_a_chain_is_blocked_unless_the_name_asked_is_allowed(world):
    upstream = world.upstream(script=chain("cdn.example", "x.Tracker.example", "edge.example"))
    proxy = world.proxy(upstream, blocking={"rules": ["tracker.example", "@@||alias-ok.example^"]})
    for _ in ("from the upstream", "from the cache"):
        assert proxy.blocks("alias.example") and values(proxy.ask("alias-ok.example"))[-1] == "45.0.0.1"
    proxy.reload(blocking={"rules": []})
    assert values(proxy.ask("alias.example"))[-1] == "45.0.0.1" and upstream.count("alias.example") == 1


def test_rebinding_protection(world):
    private = ["A 10.0.0.1", "A 172.31.0.1", "A 192.168.0.1", "A 127.0.0.2", "A 169.254.0.1", "AAAA ::1",
               "AAAA fd00::1", "AAAA fe80::1", "AAAA ::ffff:192.168.0.1", "HTTPS 1 . ipv4hint=45.0.0.1,10.0.0.1",
               "HTTPS 1 . alpn=h2 ipv6hint=fd00::1", "SVCB 1 . ipv6hint=::ffff:10.0.0.1"]
    public = ["A 172.32.0.1", "AAAA 2a00::1", "AAAA ::ffff:45.0.0.1", "HTTPS 1 . ipv4hint=45.0.0.1", "TXT 10.0.0.1"]
    records = private + public

    def script(query):
        label = asked_name(query).split(".")[0]
        return answer(query, f"@ 300 {records[int(label)]}") if label.isdigit() else usual_answer(query)

    def stopped(domain):
        replies = [proxy.ask(f"{number}.{domain}", record.split()[0]) for number, record in enumerate(records)]
        return [record for record, reply in zip(records, replies) if "rebinding" in error_text(reply)]

    proxy = world.proxy(world.upstream(script=script),
                        world.upstream(script=script).entry(match_domains=["office.example"]),
                        blocking={"rules": ["@@||media.example^"]})
    assert stopped("shop.example") == []
    proxy.reload(blocking={"rebinding_protection": True})
    assert stopped("shop.example") == stopped("other.example") == private
    assert stopped("office.example") == stopped("media.example") == []
