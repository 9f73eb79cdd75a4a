"""The query log and the family's requests in the dashboard on a phone."""

import csv
import http.client
import json

from harness import answer, asked_name, usual_answer

TABLET = "127.0.0.11"
TRACKER = "a-rather-long-name-for-a-tracker.eu-central.metrics.example"


def test_a_row_shows_its_whole_rule_and_alias_and_waits_for_a_finger(world, browser):
    def script(query):
        if asked_name(query) != "stats.shop.example":
            return usual_answer(query)
        return answer(query, f"@ 300 CNAME {TRACKER}.", f"{TRACKER}. 300 A 45.0.0.1")

    proxy = world.proxy(world.upstream(script=script), blocking={"rules": [f"||{TRACKER}^"]})
    assert proxy.blocks("stats.shop.example")
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    browser.sign_in(proxy)
    browser.press("nav a", "Queries")
    for node in browser.see("#query-rows .alias", f"via {TRACKER}"), browser.see("#query-rows code", TRACKER):
        assert browser.execute_script(
            "const cell = arguments[0].closest('td'); return cell.scrollWidth <= cell.clientWidth", node)
    assert browser.fits()
    browser.resize(1200, 740)
    assert browser.execute_script(
        "const box = arguments[0]; box.value = '2001:db8:1234:1:abcd:12ff:fe34:5678';"
        "const fits = box.scrollWidth <= box.clientWidth; box.value = ''; return fits",
        browser.see("#filters [name=client]"))

    assert proxy.resolves("later.example")
    browser.see("#newer")
    assert len(browser.all("#query-rows tr")) == 1
    browser.press("#newer")
    browser.see("#query-rows", "later.example")


def test_the_download_has_the_rows_that_the_filters_leave(world, browser):
    proxy = world.proxy(blocking={"rules": ["ads.example"]})
    assert proxy.blocks("ads.example") and proxy.resolves("shop.example")
    browser.sign_in(proxy)
    browser.press("nav a", "Queries")
    browser.see("#query-rows", "shop.example")
    browser.choose("#filters [name=result]", "Blocked")
    browser.until(lambda: len(browser.all("#query-rows tr")) == 1)
    text = browser.download("#download-log", world.folder / "downloads").read_text("utf-8-sig")
    assert [row["name"] for row in csv.DictReader(text.splitlines())] == ["ads.example"]


def test_a_request_is_granted_or_dismissed_in_one_tap(world, browser):
    proxy = world.proxy(blocking={"lists": [world.file("ads", "shop.example\ngame.example\n")], "self_service": "ask"},
                        devices=[{"name": "<b>Emma", "match": [TABLET]}])
    browser.sign_in(proxy)
    for name in "shop.example", "game.example":
        assert proxy.blocks(name, source=TABLET)
        tablet = http.client.HTTPConnection(*proxy.admin_address, source_address=(TABLET, 0), timeout=30)
        tablet.request("POST", "/help/allow", json.dumps({"name": name}), {"Content-Type": "application/json"})
        assert tablet.getresponse().status < 300
        tablet.close()
    browser.see("#request-count", "2")
    browser.press("button[aria-label='Allow shop.example for <b>Emma for 1 hour']")
    browser.see("#request-count", "1")
    browser.press("button[aria-label='Dismiss the request of <b>Emma for game.example']")
    browser.until(lambda: not browser.all("#requests")[0].is_displayed())
    assert proxy.resolves("shop.example", source=TABLET) and proxy.blocks("shop.example")
    assert proxy.blocks("game.example", source=TABLET)

    browser.press("nav a", "Rules")
    browser.see("#rule-rows", "self-service")
    browser.press("#rule-rows button", "Remove")
    browser.press("#toast button", "Undo")
    browser.see("#toast", "Undone")
    assert [rule["self_service"] for rule in proxy.api("rules").json()["rules"]] == [True]
    assert browser.complaints() == []
