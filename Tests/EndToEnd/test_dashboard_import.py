"""Bringing a Pi-hole's settings over on a phone, from the first-run checklist."""

from browser_support import Keys
from import_support import household
from test_dashboard_controls import unnamed, unreached


def choose(browser, path):
    browser.all("#import-file")[0].send_keys(str(path))


def test_a_parent_imports_a_teleporter_file(world, browser):
    proxy = world.proxy()
    browser.resize(360, 740)
    browser.sign_in(proxy)
    browser.press("#checklist button", "Import")
    browser.see("#import-pick")
    choose(browser, world.file("holiday.txt", "Dear diary"))
    browser.see("#import-error", "Teleporter")

    choose(browser, world.file("teleporter.zip", household(world, padding=3 << 20, device="<img src=x>")))
    warning = browser.see("#import-warnings p", "DHCP")
    assert browser.execute_script("const box = arguments[0].getBoundingClientRect();"
                                  "return box.top > 0 && box.bottom < innerHeight", warning)
    browser.see("#import-carried summary", "<img src=x>")
    browser.see("#import-omitted li", "127.0.0.1:5335")
    assert "DHCP" in browser.download("#import-yaml", world.folder / "downloads").read_text()
    assert unnamed(browser) == unreached(browser) == [] and browser.fits() and not browser.all("main img")
    assert proxy.resolves("exact.example")

    assert proxy.api("settings/blocking", "PATCH", {"rules": ["meanwhile.example"]}).status == 200
    browser.press("#import-apply")
    browser.see("#import-error", "changed since the preview")
    browser.see("#import-apply").send_keys(Keys.ENTER)
    browser.see("#import-title", "Imported")
    browser.see("#import-warnings p", "DHCP")
    assert proxy.blocks("exact.example") and proxy.blocks("meanwhile.example")
    browser.press("nav a", "Overview")
    browser.see("#checklist .done", "Bring your old settings")
    assert [text for text in browser.complaints() if "status of 40" not in text] == []
