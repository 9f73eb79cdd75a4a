"""The page at /help, on a phone."""

ADS = "pixel.checkout-widgets.a-rather-long-tracker-name.ads.example"


def open_page(world, browser, mode):
    proxy = world.proxy(blocking={"rules": ["ads.example"], "services": ["tiktok"], "self_service": mode},
                        devices=[{"name": "Emma's <b>iPad", "match": ["127.0.0.1"]}])
    assert proxy.http("/healthz").status == 200
    browser.get("http://{}:{}/help".format(*proxy.admin_address))
    browser.see("#blocked", "Nothing was blocked")
    browser.see("#intro", "Emma's <b>iPad")
    assert all(proxy.blocks(name) for name in ("www.tiktok.com", "cdn.ads.example", ADS))
    browser.press("#refresh")
    return proxy


def test_one_tap_allows_a_name(world, browser):
    proxy = open_page(world, browser, "allow")
    browser.press(f"button[aria-label='Allow {ADS} for an hour']")
    assert "Allowed" in browser.see("#blocked li", " left").text and proxy.resolves(ADS)
    assert "on purpose" in browser.see("#blocked li", "www.tiktok.com").text
    assert len(browser.all("#blocked button")) == 1
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert browser.complaints() == []


def test_a_request_waits_until_it_is_granted(world, browser):
    proxy = open_page(world, browser, "ask")
    browser.press(f"button[aria-label='Ask for {ADS}']")
    browser.see("#blocked li", "Waiting")
    assert proxy.blocks(ADS)
    proxy.api("requests/grant", "POST", {"id": proxy.api("requests").json()["requests"][0]["id"]})
    browser.see("#blocked li", "Allowed")
    assert proxy.resolves(ADS) and browser.complaints() == []
