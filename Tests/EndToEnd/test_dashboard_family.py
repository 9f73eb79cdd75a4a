"""A parent's taps in the dashboard on a phone, and the DNS answers that follow."""

import plistlib

import pytest

from browser_support import Keys
from device_support import encrypted

TABLET, PHONE, LAPTOP = "127.0.0.11", "127.0.0.12", "127.0.0.13"
# Taken for HTML, the name would not show as it is written.
EMMA = "Emma's <b>iPad"
ADS, TIKTOK, YOUTUBE, VIDEO = "ads.example", "www.tiktok.com", "youtu.be", "r1.googlevideo.com"


@pytest.fixture
def home(world, browser):
    """Two children, for whom it is always bedtime, and a parent."""
    children = [EMMA, "Noah"]
    proxy = world.proxy(
        blocking={"lists": [world.file("ads.txt", f"{ADS}\nads.pinterest.com\n")]}, encrypted=encrypted(world),
        devices=[{"name": EMMA, "match": [TABLET, "device:emma-k3x9q7w2"]}, {"name": "Noah", "match": [PHONE]},
                 {"name": "Laptop", "match": [LAPTOP]}],
        groups=[{"name": "kids", "clients": children, "services": ["tiktok"], "safe_search": True},
                {"name": "bedtime", "additive": True, "clients": children, "schedule": "daily",
                 "services": ["youtube"]}])
    browser.sign_in(proxy)
    return proxy


def blocked_for(proxy, name):
    return [source for source in (TABLET, PHONE, LAPTOP) if proxy.blocks(name, source=source)]


def open_device(browser, name):
    browser.press("nav a", "Devices")
    browser.press("#device-rows a", name)
    browser.see("#device-name", name)


def test_thirty_more_minutes_is_one_tap_and_can_be_undone(home, browser):
    assert blocked_for(home, YOUTUBE) == [TABLET, PHONE] and home.blocks("ads.pinterest.com", source=TABLET)
    assert home.resolves("school.example", source=TABLET) and home.resolves("work.example", source=LAPTOP)
    browser.press("nav a", "Devices")
    row = browser.see("#device-rows tr", EMMA).text
    assert all(text in row for text in (TABLET, "kids", "bedtime", "just now", "3 asked", "2 blocked"))
    open_device(browser, EMMA)
    assert "work.example" not in browser.see("#device-top-names", "school.example").text
    browser.see("#device-top-blocked", YOUTUBE)
    browser.see("#device-queries", "school.example")
    # Only its ads were blocked, so there is nothing of Pinterest to open.
    assert "Pinterest" not in browser.see("#device-services", "YouTube").text and browser.fits()

    browser.press("#device-services button", "30 more minutes")
    browser.see("#device-services", "30 minutes left")
    assert blocked_for(home, YOUTUBE) == blocked_for(home, VIDEO) == [PHONE]
    assert blocked_for(home, TIKTOK) == [TABLET, PHONE]
    browser.press("button[aria-label='30 more minutes of YouTube']")
    browser.see("#device-rules", "60 minutes left")
    browser.press("#toast button", "Undo")
    browser.see("#device-rules", "30 minutes left")
    browser.press("#device-rules button", "Remove")
    browser.see("#device-rules", "None")
    assert blocked_for(home, YOUTUBE) == [TABLET, PHONE]
    browser.press("#toast button", "Undo")
    browser.see("#device-rules", "All of YouTube")
    assert blocked_for(home, YOUTUBE) == [PHONE] and browser.complaints() == []


def test_allow_starts_from_one_device_for_a_while(home, browser):
    assert home.blocks(TIKTOK, source=PHONE)
    browser.press("nav a", "Queries")
    browser.see("#query-rows .client", "Noah")
    browser.press(f"button[aria-label='Allow {TIKTOK}']")
    browser.see("#rule-effect", "Opens all of TikTok for Noah, for 1 hour.")
    browser.press("#rule-cancel")
    assert home.api("rules").json()["rules"] == []
    browser.press(f"button[aria-label='Allow {TIKTOK}']")
    browser.press("#rule-confirm")
    browser.see("#toast", "Allowed TikTok for Noah")
    assert blocked_for(home, "tiktok.com") == [TABLET]
    browser.press("#toast button", "Undo")
    browser.see("#toast", "Undone")
    assert blocked_for(home, "tiktok.com") == [TABLET, PHONE]

    browser.press("nav a", "Why?")
    browser.see("#why-form [name=name]").send_keys(TIKTOK)
    browser.fill("#why-form [name=client]", "noah")
    browser.see("#explanation", "kids, bedtime")
    browser.press("#explanation button", "Allow")
    browser.choose("#rule-target", f"Only {TIKTOK}")
    browser.choose("#rule-scope", "The group kids")
    browser.choose("#rule-duration", "For good")
    browser.see("#rule-effect", "for the group kids, until you remove it")
    browser.see("#rule-confirm").send_keys(Keys.ENTER)
    browser.see("#toast", "Allowed")
    assert blocked_for(home, TIKTOK) == [] and blocked_for(home, "tiktok.com") == [TABLET, PHONE]
    browser.press("#explanation a", "Noah")
    browser.see("#device-name", "Noah")
    assert browser.complaints() == []


def test_removing_extra_time_keeps_the_lasting_block(home, browser):
    browser.press("nav a", "Rules")
    for action, duration, blocked in [("block", "For good", [LAPTOP]), ("allow", "15 minutes", [])]:
        browser.press(f"#rules-{action}")
        browser.choose("#rule-target", "Roblox")
        browser.choose("#rule-scope", "Laptop")
        browser.choose("#rule-duration", duration)
        browser.press("#rule-confirm")
        browser.see("#rule-rows", f"{action.title()}ed")
        assert blocked_for(home, "roblox.com") == blocked
    browser.press("button[aria-label='Remove the rule that allows Roblox for Laptop']")
    browser.see("#toast", "Removed")
    assert blocked_for(home, "roblox.com") == [LAPTOP]

    browser.press("#rules-block")
    browser.fill("#rule-name", "*.games.example*")
    browser.see("#rule-error", "name")
    browser.fill("#rule-name", "https://games.example/play")
    browser.see("#rule-rows", "games.example")
    assert blocked_for(home, "games.example") == [TABLET, PHONE, LAPTOP] and browser.fits()


def test_a_pause_says_what_it_lifts_and_keeps_bedtime(home, browser):
    def resume():
        while banners := browser.all("#notices button"):
            browser.press("#notices button")
            browser.until(lambda: len(browser.all("#notices button")) < len(banners))

    browser.press("#pause")
    effect = browser.see("#pause-effect", "for everyone").text
    assert all(text in effect for text in ("those of the group kids", "keeps the group bedtime", "Safe search stays"))
    browser.press("#pause-dialog button", "5 minutes")
    browser.see("#state", "Paused")
    assert blocked_for(home, ADS) == blocked_for(home, TIKTOK) == [] and blocked_for(home, YOUTUBE) == [TABLET, PHONE]
    assert "forcesafesearch" in str(home.ask("www.google.com", source=TABLET))
    resume()

    open_device(browser, "Noah")
    browser.press("#device-pause")
    assert browser.chosen("#pause-scope") == "Noah"
    browser.press("#pause-schedules")
    browser.see("#pause-effect", "those of the groups kids and bedtime")
    browser.press("#pause-dialog button", "5 minutes")
    browser.see("#device-name", "Paused")
    assert blocked_for(home, YOUTUBE) == [TABLET] and blocked_for(home, ADS) == [TABLET, LAPTOP]
    resume()

    browser.press("#device-pause")
    browser.choose("#pause-scope", "The group kids")
    browser.see("#pause-effect", f"for {EMMA} and Noah")
    browser.press("#pause-dialog button", "5 minutes")
    browser.until(lambda: len(browser.all("#notices button")) == 2)
    assert blocked_for(home, ADS) == [LAPTOP] and blocked_for(home, YOUTUBE) == [TABLET, PHONE]
    resume()
    assert blocked_for(home, ADS) == [TABLET, PHONE, LAPTOP] and browser.complaints() == []


def test_a_device_has_its_own_apple_profile(home, browser, tmp_path):
    open_device(browser, "Noah")
    browser.see("#device-profile", "device:NAME")
    open_device(browser, EMMA)
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    browser.press("#device-profile a", "HTTPS")
    profile = browser.until(lambda: next(tmp_path.glob("*.mobileconfig"), None))
    settings = plistlib.loads(profile.read_bytes())["PayloadContent"][0]["DNSSettings"]
    assert settings["ServerURL"].endswith("/emma-k3x9q7w2")


@pytest.fixture
def household(lan):
    """Two devices, which like `neighbour` must exist before the browser does."""
    return lan.device(2), lan.device(3)


def test_a_device_that_named_itself_is_one_row_and_its_rule_covers_every_address(world, lan, household, browser):
    child, parent = household
    name = "<img/src=x/onerror=alert(1)>"
    proxy = lan.proxy(blocking={"services": ["youtube"]},
                      lease_files=[world.file("leases", f"0 {child.mac} {child.v4} {name} *\n")])
    assert child.blocked_on(YOUTUBE) == [4, 6]
    browser.sign_in(proxy)
    open_device(browser, name)
    assert len(browser.all("#device-rows tr")) == 1
    facts = browser.see("#device-facts", child.mac).text
    assert child.v4 in facts and child.v6 in facts and browser.see("#device-edit", "Name this device")
    browser.press("#device-services button")
    browser.see("#toast", f"Allowed YouTube for {name}")
    assert child.blocked_on(YOUTUBE) == [] and parent.blocked_on(YOUTUBE) == [4, 6]
    browser.press("#toast button", "Undo")
    browser.see("#toast", "Undone")
    assert child.blocked_on(YOUTUBE) == [4, 6] and not browser.all("main img") and browser.complaints() == []


def test_many_pauses_share_one_notice(home, browser):
    for client in (TABLET, PHONE, LAPTOP, "127.0.0.14"):
        assert home.api("pause", "POST", {"client": client, "duration": "5m"}).status == 200
    browser.press("nav a", "Devices")
    browser.see("#notices", "paused for 4 devices")
    assert "Paused" in browser.see("#device-rows tr", "Noah").text and blocked_for(home, ADS) == []
    browser.press("#notices button", "Resume all")
    browser.until(lambda: blocked_for(home, ADS) == [TABLET, PHONE, LAPTOP])


def test_one_of_two_hundred_devices_is_found(home, browser):
    for number in range(1, 198):
        assert home.resolves("shop.example", source=f"127.0.1.{number}")
    assert blocked_for(home, ADS) == [TABLET, PHONE, LAPTOP] and home.blocks(TIKTOK, source=PHONE)
    browser.resize(320, 640)
    browser.press("nav a", "Devices")
    browser.see("#device-count", "200 devices")
    assert browser.fits()
    browser.see("#device-filters select").send_keys("Most")
    assert browser.see("#device-rows a").text == "Noah"
    browser.fill("#device-filters input", "KIDS")
    browser.see("#device-count", "2 of 200")
    browser.fill("#device-filters input", "127.0.1.150")
    browser.see("#device-rows a", "127.0.1.150").send_keys(Keys.ENTER)
    browser.see("#device-facts", "1 query, 0 blocked")
    browser.press("#device-log")
    browser.see("#query-rows", "127.0.1.150")
    assert len(browser.all("#query-rows tr")) == 1 and browser.complaints() == []


def test_the_overview_covers_a_day_a_week_or_a_month(home, browser):
    assert blocked_for(home, ADS) == [TABLET, PHONE, LAPTOP]
    for period, title in [("Week", "7 days"), ("Month", "30 days"), ("Day", "24 hours")]:
        browser.press("#periods a", period)
        browser.see(f"#chart[aria-label^='3 queries in {title}, 3 blocked']")
        browser.see("#top-lists a", "ads.txt")
        assert browser.fits()
    browser.press("#top-clients a", EMMA)
    browser.see("#device-name", EMMA)
    assert browser.complaints() == []


@pytest.mark.parametrize("setting, reason", [
    ({"privacy": "hide_clients"}, "hide_clients"), ({"privacy": "hide_names"}, "hide_names"),
    ({"mode": "off"}, "The query log is off")])
def test_what_the_log_does_not_keep_is_explained_and_rules_still_work(home, browser, setting, reason):
    home.reload(query_log=setting)
    assert home.blocks(YOUTUBE, source=PHONE)
    browser.see("#overview-view .columns", reason)
    open_device(browser, "Noah")
    browser.see("#device-top-blocked", reason)
    browser.press("#device-allow")
    browser.choose("#rule-target", "YouTube")
    browser.press("#rule-confirm")
    browser.see("#device-services", "minutes left")
    assert blocked_for(home, YOUTUBE) == [TABLET] and browser.complaints() == []
