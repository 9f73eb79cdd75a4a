"""`pinion compare`, against scripted servers and a real unbound."""

import itertools
import json

import dns.edns
import pytest

from harness import answer, asked_name, new_port, usual_answer, wait_until
from peer_support import start_unbound


def compare(proxy, old, *arguments):
    address = old if isinstance(old, str) else old.url.removeprefix("udp://")
    return proxy.run("compare", "--with", address, "--rate", "60000", *arguments)


def differences(result):
    return {row["name"]: (row["old"]["result"], row["pinion"]["result"])
            for row in json.loads(result.stdout)["differences"]}


def internet(query, address="203.0.113.1"):
    name = asked_name(query)
    return answer(query, status="NXDOMAIN") if name.startswith("gone") else answer(query, f"{name}. 60 A {address}")


def filtered(query):
    response = internet(query)
    response.use_edns(options=[dns.edns.EDEOption(17)])
    return response


STYLES = {
    "null": lambda query: internet(query, "0.0.0.0"),
    "nxdomain": lambda query: answer(query, status="NXDOMAIN"),
    "nodata": answer,
    "refused": lambda query: answer(query, status="REFUSED"),
    "hinfo": lambda query: answer(query, f'{asked_name(query)}. 60 HINFO "blocked" "here"'),
    "ede": filtered,
}


@pytest.mark.parametrize("style", STYLES)
def test_each_way_of_blocking_is_told_from_a_missing_name_and_a_cdn(world, style):
    def old(query):
        is_blocked = asked_name(query).startswith(("both", "theirs"))
        return STYLES[style](query) if is_blocked else internet(query, "203.0.113.2")

    proxy = world.proxy(world.upstream(script=internet), records=["pinned.example A 198.51.100.1"],
                        blocking={"rules": ["both.example", "ours.example", "gone-ads.example"]})
    names = "".join(f"{name}.example\n" for name in ("both", "theirs", "ours", "gone", "gone-ads", "cdn", "pinned"))
    result = compare(proxy, world.upstream("udp", script=old), world.file("names", names), "--json")
    assert result.returncode == 3 and differences(result) == {
        "theirs.example": ("empty" if style in ("nxdomain", "nodata") else "blocked", "resolved"),
        "ours.example": ("resolved", "blocked"), "pinned.example": ("resolved", "local")}
    assert json.loads(result.stdout)["differences"][1]["rule"] == "ours.example"


def test_unbound_is_compared_on_the_names_in_the_log_and_in_its_export(world):
    upstream, port = world.upstream("udp", script=internet), new_port()
    start_unbound(world, port, f"""
            local-zone: ads.example always_null
            local-data: "nas.example A 198.51.100.5"
        forward-zone:
            name: .
            forward-addr: {upstream.url.removeprefix("udp://").replace(":", "@")}
        """)
    proxy, old = world.proxy(upstream), f"127.0.0.1:{port}"
    assert "no names" in compare(proxy, old).stderr
    for name in ("ads.example", "nas.example", "shop.example", "shop.example"):
        proxy.ask(name)
    export = world.file("log.csv", proxy.api("queries.csv").text)
    wait_until(lambda: proxy.run("query", "example.com", "--server", old).returncode == 0)
    expected = {"ads.example": ("blocked", "resolved"), "nas.example": ("local", "resolved")}
    assert differences(compare(proxy, old, "--json")) == differences(compare(proxy, old, export, "--json")) == expected
    text = compare(proxy, old, export).stdout
    assert "No rule matches it." in text and text.endswith("Of 3 names: 1 the same, 2 different.\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_names_are_read_as_people_keep_them(world, encoding):
    lines = ["# mine", "", "A.example. # why", "0.0.0.0\tb.example c.example", "127.0.0.1 localhost",
             "https://d.example/x?y=1", "||e.example^", "7,f.example", "bücher.example", "not a name", "a.example"]
    old = world.upstream("udp", script=STYLES["null"])
    result = compare(world.proxy(), old, world.file("names", "\r\n".join(lines).encode(encoding)), "--json")
    assert list(differences(result)) == [f"{name}.example" for name in [*"abcdef", "xn--bcher-kva"]]
    assert "line 10, is skipped" in result.stderr


def test_a_rate_limit_is_named_and_not_taken_for_blocks(world):
    count = itertools.count()
    old = world.upstream("udp", script=lambda query: (usual_answer if next(count) < 20 else STYLES["refused"])(query))
    names = world.file("names", "".join(f"n{number}.example\n" for number in range(100)))
    result = compare(world.proxy(), old, names, "--json")
    assert result.returncode == 1 and "rate limit" in result.stderr and differences(result) == {}
    assert json.loads(result.stdout)["same"] == 19 and next(count) < 50


def test_agreement_failures_and_slips_have_their_own_exit_status(world):
    proxy, names = world.proxy(), world.file("names", "a.example\n")
    assert compare(proxy, world.upstream("udp"), names).returncode == 0
    failing = world.upstream("udp", script=lambda query: answer(query, status="SERVFAIL"))
    for old, file, code, words in [
        (failing, names, 1, "1 not compared"),
        (world.upstream("udp", script=STYLES["refused"]), names, 1, "refuses this host"),
        (f"127.0.0.1:{new_port()}", names, 1, "no answer from"),
        (f"{proxy.host}:{proxy.port}", names, 2, "own address"),
        ("pi.hole", names, 2, "not an IP address"),
        (failing, world.file("empty", "# none\n"), 2, "no names"),
    ]:
        result = compare(proxy, old, file)
        assert result.returncode == code and words in result.stdout + result.stderr, words
    assert compare(world.proxy(failing), failing, names).returncode == 1


def test_pinion_is_not_compared_with_itself_at_another_address(world, network):
    network("address add 10.9.0.1/32 dev lo")
    proxy = world.proxy(listen=[f"0.0.0.0:{new_port()}"], start=False)
    result = compare(proxy, f"10.9.0.1:{proxy.port}", world.file("names", "a.example\n"))
    assert result.returncode == 2 and "own address" in result.stderr
