"""What the dashboard shows of routes and of the network, on a phone."""

import pytest

from network_support import Site

PROVIDER = "203.0.113.1"


# These come before `browser` in a test's arguments: Chromium drops its requests when a link appears.
@pytest.fixture
def vpn(world, network):
    return Site(world, 2, "tun0").join()


@pytest.fixture
def provider(world, network):
    network(f"address add {PROVIDER}/32 dev lo")
    return world.upstream(addresses=[PROVIDER])


def test_the_upstreams_page_says_which_routes_are_in_force_and_why(world, vpn, browser):
    public = world.upstream(name="public")
    proxy = world.proxy(
        public, world.upstream(name="family").entry(when={"group": "kids"}),
        vpn.resolver.entry(name="work", match_domains=["corp.example"], when={"interface": "tun*"}),
        vpn.resolver.entry(name="lab", match_domains=[f"site{n}.lab.example" for n in range(7)],
                           when={"interface": "wg0"}),
        vpn.resolver.entry(name="home", match_domains=["home.example"], when={"gateway": "10.0.0.1"}, otherwise="next"),
        groups=[{"name": "kids", "clients": ["127.0.0.9"]}])
    browser.sign_in(proxy)
    browser.open_setting("Upstreams")
    browser.see("#routes .row")
    assert [row.text.splitlines() for row in browser.all("#routes .row")] == [
        ["In force", "Every other name", "Sent to public"],
        ["In force", "Every other name, for kids", "Sent to family", "family: only for the group kids"],
        ["In force", "corp.example", "Sent to work", "work: tun0 is up"],
        ["Fails", ", ".join(f"site{n}.lab.example" for n in range(3)) + " and 4 more", "Sent nowhere",
         "lab: no interface wg0 is up with an address"],
        ["Off", "home.example", "Left to the next match", "home: there is no default gateway"]]
    assert "no interface wg0" in browser.see("#upstream-cards .card", "Not in force").text
    assert browser.fits()

    proxy.reload(upstreams=[public])
    browser.until(lambda: not browser.all("#routes")[0].is_displayed())
    assert browser.complaints() == []


def test_a_suspected_sign_in_page_is_a_notice(world, provider, browser):
    proxy = world.proxy(provider)
    provider.present(world.intermediate.issue("login.hotel.example"))
    assert proxy.fails("a.example")
    browser.sign_in(proxy)
    browser.see("#notices .banner", "pinion portal 5m")
    assert browser.fits()


def test_the_log_says_in_words_that_a_route_is_not_in_force(world, browser):
    work = world.upstream().entry(match_domains=["corp.example"], when={"gateway": "10.0.0.1"})
    proxy = world.proxy(world.upstream(), work)
    assert not proxy.resolves("wiki.corp.example")
    browser.sign_in(proxy)
    browser.press("nav a", "Queries")
    assert "route not in force" in browser.see("#query-rows .result").text
