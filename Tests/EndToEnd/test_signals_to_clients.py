"""A reply's code says what pinion means, since clients act on it."""

import pytest

from harness import answer, status, values

OPT_OUT = ["use-application-dns.net", "mask.icloud.com", "mask-h2.icloud.com"]


@pytest.mark.parametrize("response", ["null_ip", "nodata", "refused"])
@pytest.mark.parametrize("line", ["{}", "||{}^$dnsrewrite=0.0.0.0"])
def test_a_blocked_opt_out_name_gets_nxdomain(world, response, line):
    proxy = world.proxy(blocking={"rules": list(map(line.format, OPT_OUT)), "response": response})
    assert {status(proxy.ask(name, kind)) for name in OPT_OUT for kind in ("A", "HTTPS")} == {"NXDOMAIN"}


@pytest.mark.parametrize("name, rules", [
    ("a.example", ["||a.example^$dnstype=AAAA"]), ("a.example", ["||*^$dnstype=AAAA"]),
    ("a.example", ["||a.example^", "@@||a.example^$dnstype=A"]),
    ("a.example", ["||a.example^$dnstype=AAAA,dnsrewrite=NXDOMAIN"]),
    ("nas.lan", ["||nas.lan^$dnstype=A,dnsrewrite=10.0.0.5"]),
    ("missing.example", ["||missing.example^$dnstype=A,dnsrewrite=10.0.0.5"]),
])
def test_a_name_that_has_one_type_is_not_denied_for_another(world, name, rules):
    def script(query):
        is_missing = "missing" in str(query.question[0].name)
        return answer(query, status="NXDOMAIN", soa=(60, 60)) if is_missing else answer(query, "@ 60 A 45.0.0.1")

    proxy = world.proxy(
        world.upstream(script=script), blocking={"rules": [*rules, "b.example"], "response": "nxdomain"}
    )
    assert values(proxy.ask(name)) in (["45.0.0.1"], ["10.0.0.5"])
    assert (status(reply := proxy.ask(name, "AAAA")), values(reply)) == ("NOERROR", [])
    assert (
        status(proxy.ask("missing.net"))
        == status(proxy.ask("b.example"))
        == status(proxy.ask("b.example", "AAAA"))
        == "NXDOMAIN"
    )


def test_an_answer_that_is_blocked_for_its_address_does_not_deny_the_name(world):
    upstream = world.upstream(script=lambda query: answer(query, "@ 60 A 10.0.0.1"))
    proxy = world.proxy(upstream, blocking={"rebinding_protection": True, "response": "nxdomain"})
    assert (status(reply := proxy.ask("a.example")), values(reply)) == ("NOERROR", [])


def test_the_recipes_for_no_aaaa_refusing_any_and_an_undelegated_name(world):
    rules = [
        "||*^$dnstype=AAAA,dnsrewrite=NOERROR",
        "||*^$dnstype=ANY,dnsrewrite=REFUSED",
        "||home^$dnsrewrite=NXDOMAIN",
    ]
    proxy = world.proxy(blocking={"rules": rules}, records=["nas.home A 10.0.0.5"])
    assert proxy.resolves("a.example") and values(proxy.ask("a.example", "AAAA")) == []
    assert [
        status(proxy.ask(*question)) for question in [("a.example", "AAAA"), ("a.example", "ANY"), ("tv.home", "A")]
    ] == ["NOERROR", "REFUSED", "NXDOMAIN"]
    assert status(proxy.ask("mask.icloud.com", "AAAA")) == "NOERROR"
    assert values(proxy.ask("nas.home")) == ["10.0.0.5"] and not world.upstreams[0].count("tv.home")
