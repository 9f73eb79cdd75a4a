"""What must hold on every view and in every form: each control has a label, and the keyboard reaches it."""

import pytest

from browser_support import Keys

MARKUP = "<img src=x>"
# Each view, with the buttons that open a dialog there.
OPENERS = {
    "overview": ["#pause"], "devices": [], f"device?id={MARKUP}": ["#device-edit button", "#device-allow"],
    "queries": [], "why?name=ads.example": [], "rules": ["#configured-rules button"], "settings": [],
    "groups": ["#group-cards button"], "lists": ["#open-catalogue", "#add-lists", "#lists-table button"],
    "blocking": [f"#blocking-rows button:nth-child({place})" for place in (1, 2, 5)], "named": ["#add-device"],
    "records": ["#record-rows button"], "upstreams": ["#add-provider", "#add-router"],
    "access": ["#set-password", "#show-login-link"], "import": [], "backup": ["#reset-all"],
}
CONTROLS = """
const root = document.querySelector("dialog[open]") ?? document.body;
for (const fold of root.querySelectorAll(".fold, .categories details:first-child")) fold.open = true;
return [...root.querySelectorAll("a, button, input, select, textarea, summary")]
  .filter((node) => node.checkVisibility() && !node.disabled);
"""
NAMED_ROLES = {"link", "button", "checkbox", "switch", "textbox", "searchbox", "combobox", "InputTime",
               "DisclosureTriangle", "image", "dialog"}


def unnamed(browser):
    """By Chromium's own tree for screen readers. A placeholder is no label, since it goes once there is text."""
    def is_named(name):
        source = next((source for source in name.get("sources", []) if source.get("value", {}).get("value")), None)
        return source is not None and source["type"] != "placeholder"

    nodes = browser.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
    controls = [node for node in nodes if not node["ignored"] and node["role"]["value"] in NAMED_ROLES]
    assert controls
    return [node["role"]["value"] for node in controls if not is_named(node.get("name", {}))]


def unreached(browser):
    """The controls that the Tab key passes by."""
    controls = browser.execute_script(CONTROLS)
    browser.execute_script("window.onkeyup = () => document.activeElement.dataset.reached = 'yes'")
    # A time has a stop for each of its parts, and the way round leads past the browser's own controls.
    browser.tab(len(controls) + 4 * len(browser.all("[type=time]")) + 8)
    return browser.execute_script(
        "return arguments[0].filter((node) => !node.dataset.reached).map((node) => node.outerHTML)", controls)


@pytest.mark.timeout(300)
def test_every_control_has_a_label_and_a_place_in_the_tab_order(world, browser):
    proxy = world.proxy(
        blocking={"lists": [{"name": MARKUP, "source": world.file("ads.txt", "ads.example\n")}]},
        devices=[{"name": MARKUP, "match": ["127.0.0.11"]}], records=["nas.lan TXT \"<img src=x>\""],
        groups=[{"name": MARKUP, "clients": [MARKUP], "schedule": "mon 21:00-07:00", "rules": ["/<img src=x>/"]}])
    assert proxy.api("settings/records/tv.lan", "PUT", {"records": ["A 192.168.1.7"]}).status == 200
    assert proxy.api("rules", "POST", {"action": "block", "name": "games.example"}).status == 200
    assert proxy.blocks("ads.example", source="127.0.0.11")
    browser.get("http://{}:{}/".format(*proxy.admin_address))
    browser.see("#token")
    assert unnamed(browser) == unreached(browser) == []
    browser.sign_in(proxy)
    assert {node.get_attribute("id") for node in browser.all("main > section")} == \
        {f"{view.split('?')[0]}-view" for view in OPENERS}
    # No refresh may replace a control between finding it and reaching it.
    browser.execute_script("window.setTimeout = () => 0")

    for view, openers in OPENERS.items():
        browser.execute_script("location.hash = arguments[0]", view)
        browser.see(f"#{view.split('?')[0]}-view:not([aria-busy])")
        assert unnamed(browser) == unreached(browser) == [] and browser.fits(), view
        for opener in openers:
            browser.see(opener).send_keys(Keys.ENTER)
            browser.see("dialog[open]")
            assert unreached(browser) == unnamed(browser) == [] and browser.fits(), opener
            browser.switch_to.active_element.send_keys(Keys.ESCAPE)
            browser.until(lambda: not browser.all("dialog[open]"))
    assert browser.complaints() == [] and not browser.all("main img, dialog img")
