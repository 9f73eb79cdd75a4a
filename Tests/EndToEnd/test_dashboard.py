"""The dashboard in headless Chromium."""

from browser_support import Keys

ADS = "ads.example"
VIEWS = ["overview", "devices", "queries", "why", "rules", "settings"]


def test_a_broken_site_is_fixed_from_a_phone(world, browser):
    markup = "<img/src=x/onerror=alert`1`>"
    proxy = world.proxy(blocking={"lists": [world.file("ads.txt", f"# Title\n{ADS}\n")], "rules": ["/^<img/"]})
    browser.get("http://{}:{}/".format(*proxy.admin_address))
    browser.see("#token").send_keys("wrong", Keys.ENTER)
    browser.see("#login-error", "not the token")
    browser.sign_in(proxy)
    browser.see("#chart", "No queries yet")

    assert proxy.blocks(ADS) and proxy.resolves("shop.example") and proxy.blocks(f"{markup}.{'long' * 15}.example")
    browser.press("nav a", "Queries")
    browser.see("#query-rows", markup)
    for view in reversed(VIEWS):
        browser.press(f"nav a[href='#{view}']")
        browser.see(f"#{view}-view .card")
        assert browser.fits(), view
    browser.press("#top-blocked a", ADS)
    browser.see("#explanation", "ads.txt, line 2")

    browser.press("nav a", "Queries")
    browser.see("#filters input").send_keys("ads.")
    browser.until(lambda: len(browser.all("#query-rows tr")) == 1)
    browser.press(f"button[aria-label='Allow {ADS}']")
    browser.choose("#rule-scope", "Everyone")
    browser.choose("#rule-duration", "For good")
    browser.press("#rule-confirm")
    browser.see("#toast", f"Allowed {ADS} for everyone.")
    assert proxy.resolves(ADS, source="127.0.0.9")
    browser.press("nav a", "Rules")
    browser.see("#rule-rows button", "Remove").send_keys(Keys.ENTER)
    browser.see("#rule-rows", "No rules")
    assert proxy.blocks(ADS)

    browser.see("#pause").send_keys(Keys.ENTER)
    browser.press("#pause-dialog button", "30 minutes")
    browser.see("#state", "Paused 29:")
    assert proxy.resolves(ADS)
    browser.press("#notices button", "Resume")
    browser.see("#state", "Blocking")
    assert proxy.blocks(ADS)

    browser.see("#sign-out").send_keys(Keys.ENTER)
    browser.see("#token")
    assert browser.complaints() == [] and not browser.all("main img")
