"""Changing settings in the dashboard on a phone, and the DNS answers that follow."""

import json
import signal
from datetime import datetime, timedelta, timezone

import pytest

from browser_support import Keys
from harness import values, wait_until
from lan_support import SERVER

TABLET, LAPTOP = "127.0.0.11", "127.0.0.13"
# Taken for HTML, the name would not show as it is written. It also needs coding in a path.
EMMA = "Emma's <b>iPad</b> #1?"
ADS, SCHOOL = "ads.example", "school.example"


def zone_where_it_is(hour):
    """A value for TZ in which the present time lies in that hour."""
    offset = (datetime.now(timezone.utc) - timedelta(hours=hour)).hour
    return f"TEST{offset - 24 if offset > 12 else offset}"


def entry(proxy, kind, name):
    return next((item for item in proxy.api(f"settings/{kind}").json()["entries"] if item["name"] == name), None)


def is_searching_safely(proxy, source):
    return "forcesafesearch" in str(proxy.ask("www.google.com", source=source))


@pytest.fixture
def home(world, browser):
    proxy = world.proxy(
        blocking={"lists": [world.file("ads.txt", f"{ADS}\nboth.example\n")], "rules": ["rule.example"]},
        devices=[{"name": "Tablet", "match": [TABLET]}, {"name": "Laptop", "match": [LAPTOP]}],
        groups=[{"name": "kids", "clients": ["Tablet"], "services": ["tiktok"]}], records=["nas.lan A 192.168.1.5"])
    browser.sign_in(proxy)
    return proxy


def test_from_a_fresh_install_to_a_tablet_with_bedtime_and_safe_search(world, browser):
    proxy = world.proxy(env={"TZ": zone_where_it_is(2)}, blocking={"lists": ["builtin"]})
    proxy.http("/healthz")
    browser.get(json.loads(proxy.run("login", "--json").stdout)["url"])
    browser.see("#checklist", "answers only its own machine")
    assert "login=" not in browser.current_url

    browser.press("#checklist button", "Set a password")
    browser.type("password", "purple monkey dishwasher")
    browser.type("again", "purple monkey dishwasher")
    browser.save()
    browser.see("#checklist .done", "Set a password")
    browser.press("#checklist button", "Open the catalogue")
    browser.press("button[aria-label='Add hagezi-light']")
    browser.see(".catalogue .badge", "Added")
    browser.press("#form-dialog button", "Close")
    browser.see("#checklist .done", "Pick lists")

    assert proxy.resolves(SCHOOL, source=TABLET)
    browser.press("#checklist a", TABLET)
    browser.press("#device-edit button", "Name this device")
    assert browser.field("match").get_attribute("value") == TABLET
    browser.type("name", EMMA)
    browser.save()
    browser.see("#device-name", EMMA)
    browser.press("#device-new-group button", "Children")
    browser.press("summary", "Blocked apps")
    browser.press("summary", "Social")
    browser.press(".chip", "TikTok")
    assert browser.fits()
    browser.save()
    assert is_searching_safely(proxy, TABLET) and not is_searching_safely(proxy, LAPTOP)
    assert proxy.blocks("tiktok.com", source=TABLET) and proxy.blocks("doubleclick.net", source=TABLET)
    assert proxy.resolves(SCHOOL, source=TABLET) and proxy.resolves("tiktok.com", source=LAPTOP)

    browser.see("#device-groups", "children")
    browser.press("#device-new-group button", "Bedtime")
    browser.save()
    browser.see("#device-groups", "sun-thu 20:30-07:00")
    assert proxy.blocks(SCHOOL, source=TABLET) and proxy.resolves(SCHOOL, source=LAPTOP)
    assert browser.complaints() == []

    proxy.env = {"TZ": zone_where_it_is(12)}
    assert proxy.restart().resolves(SCHOOL, source=TABLET)
    assert is_searching_safely(proxy, TABLET) and proxy.blocks("tiktok.com", source=TABLET)


def test_a_device_on_the_network_is_named_by_its_mac(network, lan, neighbour, browser):
    tablet, proxy = neighbour, lan.proxy()
    browser.sign_in(proxy)
    browser.see("#checklist code", SERVER[4])
    assert tablet.resolves(SCHOOL, source=tablet.v4)
    wait_until(lambda: any(device["mac"] for device in proxy.api("devices").json()["devices"]))
    browser.press("#checklist a", tablet.v4)
    browser.see("#device-facts", tablet.mac)
    browser.press("#device-edit button")
    assert browser.field("match").get_attribute("value") == tablet.mac
    browser.type("name", "Tablet")
    browser.save()
    browser.see("#device-name", "Tablet")
    browser.press("#device-new-group button", "Bedtime")
    browser.press("#form-dialog button", "Always")
    browser.save()
    assert tablet.blocked_on(SCHOOL) == [4, 6] and proxy.resolves(SCHOOL)


def test_the_checklist_shows_where_devices_came_before_the_password(network, lan, neighbour, browser):
    tablet, proxy = neighbour, lan.proxy(blocking={"rules": [ADS], "services": ["tiktok"]})
    assert tablet.resolves(SCHOOL, source=tablet.v4)
    wait_until(lambda: proxy.api("devices").json()["devices"])
    browser.sign_in(proxy)
    browser.see("#checklist .done", "The first device has arrived")
    browser.see("#checklist button", "Set a password")
    # Rules and services are not lists.
    browser.press("#checklist button", "Open the catalogue")
    assert "hagezi-pro" in browser.see(".catalogue .row").text


def test_changing_one_field_keeps_the_others(world, home, browser):
    server = world.file_server({"/more.txt": "more.example\n"})
    more = {"name": "more", "source": server.url("/more.txt"), "subdomains": False, "format": "names"}
    home.reload(blocking={"lists": [more]}, groups=[{
        "name": "kids", "clients": ["10.0.0.0/24", "Tablet"], "services": [], "safe_search": ["bing"],
        "lists": [{"name": "own", "source": world.file("own.txt", "own.example\n"), "trusted": True}],
        "allowlists": [], "rules": ["games.example"], "schedule": "daily", "self_service": "off"}])
    group, listed = entry(home, "groups", "kids")["value"], entry(home, "lists", "more")["value"]
    browser.open_setting("Groups")
    browser.press("button[aria-label='Open kids']")
    browser.choose("[name=self_service]", "Ask me")
    browser.save()
    assert entry(home, "groups", "kids")["value"] == group | {"self_service": "ask"}

    browser.open_setting("Lists")
    browser.see("#group-lists-table", "own")
    assert len(browser.all("#group-lists-table tbody tr")) == 1
    browser.press("input[aria-label='Use more']")
    browser.see("#lists-table .off")
    assert entry(home, "lists", "more")["value"] == listed | {"enabled": False}


def test_a_lost_connection_is_shown_and_loses_nothing_that_was_typed(home, browser):
    browser.open_setting("Local names")
    browser.press("#add-record")
    browser.type("name", "tv.lan")
    browser.type("records", "192.168.1.7")
    assert home.stop() == 0
    browser.press("#form-dialog .primary")
    browser.see("#form-problem", "did not answer")
    home.start().http("/healthz")
    browser.save()
    assert values(home.ask("tv.lan")) == ["192.168.1.7"]

    # Like a host without power, a frozen one refuses nothing.
    home.process.send_signal(signal.SIGSTOP)
    try:
        browser.press("nav a", "Rules")
        browser.see("#offline", "not answering")
        assert not browser.all("#state")[0].is_displayed()
    finally:
        home.process.send_signal(signal.SIGCONT)
    browser.see("#state", "Blocking")


def test_a_refused_form_keeps_what_was_typed_and_says_why_beside_the_field(home, browser):
    browser.open_setting("Local names")
    browser.press("#add-record")
    browser.type("name", "printer.lan")
    browser.type("records", "192.168.1.999")
    browser.press("#form-dialog .primary")
    browser.see("#problem-records", "192.168.1.999")
    assert browser.field("name").get_attribute("value") == "printer.lan"
    assert browser.switch_to.active_element == browser.field("records")
    assert home.api("edits").json()["edits"] == []

    browser.type("records", "192.168.1.9\nfd00::9")
    browser.type("name", "nas.lan")
    browser.press("#form-dialog .primary")
    browser.see("#problem-name", "is taken")
    assert values(home.ask("nas.lan")) == ["192.168.1.5"] and browser.all("#problem-records")[0].text == ""
    browser.type("name", "printer.lan")
    browser.save()
    assert values(home.ask("printer.lan")) == ["192.168.1.9"] and values(home.ask("printer.lan", "AAAA")) == ["fd00::9"]


@pytest.mark.parametrize("remedy, is_mine_saved", [("Show their version", False), ("Save my changes", True)])
def test_someone_elses_change_is_not_overwritten(home, browser, remedy, is_mine_saved):
    browser.open_setting("Groups")
    browser.press("button[aria-label='Open kids']")
    browser.choose("[name=safe_search]", "On")
    assert home.api("settings/groups/kids", "PUT", {"clients": ["Tablet"], "services": ["roblox"]}).status == 200
    browser.press("#form-dialog .primary")
    browser.see("#form-problem", "Someone else has changed kids")
    assert browser.chosen("[name=safe_search]") == "On" and not is_searching_safely(home, TABLET)
    browser.press("#form-problem button", remedy)
    browser.see(*(("#toast", "Saved") if is_mine_saved else ("summary", "Roblox")))
    assert is_searching_safely(home, TABLET) == is_mine_saved and home.blocks("roblox.com", source=TABLET)


def test_an_entry_of_the_file_is_changed_reset_removed_and_brought_back(home, browser):
    browser.open_setting("Local names")
    browser.press("#record-rows button", "File")
    browser.type("records", "192.168.1.6")
    browser.save()
    assert values(home.ask("nas.lan")) == ["192.168.1.6"]
    browser.press("#record-rows button", "Edited")
    browser.press("#form-dialog button", "Reset to the file")
    browser.press("#record-rows button", "File")
    assert values(home.ask("nas.lan")) == ["192.168.1.5"]
    browser.press("#form-dialog button", "Remove…")
    browser.see("#form-title", "Remove nas.lan?")
    browser.save()
    assert values(home.ask("nas.lan")) == []
    browser.press("#record-edits button", "Bring back")
    browser.see("#record-rows", "192.168.1.5")
    assert values(home.ask("nas.lan")) == ["192.168.1.5"] and browser.complaints() == []


def test_an_edit_that_no_longer_fits_says_why(home, browser):
    assert home.api("settings/groups/work", "PUT", {"clients": ["Laptop"]}).status == 200
    home.reload(devices=[{"name": "Tablet", "match": [TABLET]}])
    browser.open_setting("Groups")
    assert "Laptop" in browser.see("#group-edits .problem", "Not in force").text
    browser.press("#group-edits button", "Discard")
    browser.save()
    assert home.api("edits").json()["edits"] == []


def test_lists_are_added_counted_and_switched(world, home, browser):
    server = world.file_server({"/more.txt": "both.example\nmore.example\nmost.example\n", "/ok": f"{ADS}\n"})
    browser.open_setting("Lists")
    browser.press("#add-lists")
    browser.type("source", "/etc/hostname")
    browser.press("#form-dialog .primary")
    browser.see("#problem-source", "configuration file")
    browser.type("source", server.url("/more.txt"))
    browser.save()
    wait_until(lambda: home.blocks("more.example"))
    browser.see("#lists-table tr", "3 rules 2 unique 1 hit")
    browser.press("input[aria-label='Use ads.txt']")
    browser.see("#lists-table .off", "ads.txt")
    assert home.resolves(ADS) and home.blocks("both.example")
    browser.see("input[aria-label='Use ads.txt']").send_keys(Keys.SPACE)
    browser.see("#toast", "Switched ads.txt on")
    assert home.blocks(ADS)
    browser.press("#add-allowlists")
    browser.type("source", server.url("/ok"))
    browser.save()
    wait_until(lambda: home.resolves(ADS))


def test_a_schedule_is_drawn_and_changed_by_taps(home, browser):
    home.reload(groups=[{"name": "kids", "clients": ["Tablet", "10.0.0.0/24"], "rules": ["games.example"],
                         "schedule": "Friday - Sun 9:00-12:00, 22:00-6:00; tu"}])
    browser.open_setting("Groups")
    # Monday has the end of Sunday's night, and Saturday that of Friday's.
    tracks = browser.see("#group-cards .week").find_elements("css selector", ".track")
    assert [len(track.find_elements("css selector", "span")) for track in tracks] == [1, 1, 0, 0, 2, 3, 3]
    browser.press("button[aria-label='Open kids']")
    browser.press("button[aria-label='Remove this period']")
    browser.press(".period .chip", "We")
    browser.press(".period:last-child .chip", "Tu")
    browser.press("#form-dialog .primary")
    assert browser.all(".period input:invalid"), "without days, the period would hold on all of them"
    browser.press(".period:last-child .chip", "Mo")
    browser.save()
    saved = entry(home, "groups", "kids")["value"]
    assert saved["schedule"] == "wed,fri-sun 22:00-06:00; mon 00:00-00:00"
    assert saved["clients"] == ["Tablet", "10.0.0.0/24"] and saved["rules"] == ["games.example"]
    assert "lists" not in saved and "services" not in saved


def test_a_device_joins_and_leaves_a_group_with_one_tap(home, browser):
    browser.press("nav a", "Devices")
    browser.press("#device-rows a", "Laptop")
    browser.press("#device-groups input")
    browser.see("#device-groups input:checked")
    assert home.blocks("tiktok.com", source=LAPTOP)
    browser.press("#device-groups input")
    browser.see("#device-groups input:not(:checked)")
    assert home.resolves("tiktok.com", source=LAPTOP) and home.blocks("tiktok.com", source=TABLET)

    browser.press("nav a", "Devices")
    browser.press("#device-rows a", "Tablet")
    browser.press("#device-groups input:checked")
    browser.see("#form-dialog", "the group's only device")
    browser.save()
    assert home.resolves("tiktok.com", source=TABLET)


def test_the_general_settings_and_rules_are_edited(home, browser):
    browser.open_setting("Blocking")
    browser.press("#blocking-rows button", "Blocked apps")
    browser.press("summary", "Gambling")
    browser.press(".chip", "All ")
    browser.save()
    assert home.blocks("bet365.com", source=LAPTOP)
    browser.press("#blocking-rows button", "Edited")
    browser.press("#form-dialog button", "Reset to the file")
    browser.see("#toast", "Reset")
    assert home.resolves("bet365.com", source=LAPTOP)

    browser.press("nav a", "Rules")
    browser.see("#configured-rules code", "rule.example")
    browser.press("#configured-rules button", "Rules for everyone")
    browser.type("rules", "other.example")
    browser.save()
    assert home.blocks("other.example") and home.resolves("rule.example") and browser.complaints() == []


def test_the_router_and_a_provider_are_added(world, home, browser):
    router = world.upstream("udp")
    browser.open_setting("Upstreams")
    browser.press("#add-router")
    browser.type("url", f"127.0.0.1:{router.port}")
    browser.type("match_domains", "bank.example.com")
    browser.press("#form-dialog .primary")
    browser.see("#problem-match_domains", "only for local names")
    browser.type("match_domains", "lan")
    browser.save()
    assert home.resolves("printer.lan")
    browser.press("#add-provider")
    browser.choose("[name=url]", "cloudflare-family")
    browser.save()
    browser.see("#upstream-cards h2", "cloudflare-family")


def test_with_editing_off_the_pages_only_show(home, browser):
    home.reload(admin={"editing": False})
    browser.open_setting("Lists")
    browser.see("#read-only", "admin.editing is false")
    assert browser.see("#lists-table input:disabled") and not browser.all("#open-catalogue")[0].is_displayed()
    browser.open_setting("Groups")
    browser.press("button[aria-label='Open kids']")
    browser.see("#form-dialog", "admin.editing is false")
    assert not browser.field("safe_search").is_enabled() and not browser.all("#form-dialog .primary")


def test_a_backup_is_downloaded_and_restored_after_a_question(world, home, browser):
    assert home.api("settings/records/tv.lan", "PUT", {"records": ["A 192.168.1.7"]}).status == 200
    browser.open_setting("Edits and backup")
    backup = browser.download("#download-backup", world.folder / "downloads")
    browser.press("#reset-all")
    browser.save()
    browser.see("#edit-rows", "No edits")

    browser.all("#backup-file")[0].send_keys(str(world.file("cut.json", backup.read_bytes()[:-20])))
    browser.press("#form-dialog .primary", "Restore")
    browser.see("#form-problem")
    browser.press("#form-dialog button", "Cancel")
    browser.all("#backup-file")[0].send_keys(str(backup))
    browser.see("#form-title", backup.name)
    assert values(home.ask("tv.lan")) == []
    browser.save()
    browser.see("#toast", "Restored 1 edit and 0 rules")
    assert values(home.ask("tv.lan")) == ["192.168.1.7"]


def test_the_schedule_editor_warns_of_a_machine_in_another_time_zone(world, browser):
    proxy = world.proxy(env={"TZ": "TEST-5:30"},
                        groups=[{"name": "kids", "clients": [TABLET], "schedule": "mon 21:00-07:00"}])
    status = proxy.api("status").json()
    assert status["utc_offset_seconds"] == 19800
    local_time = datetime.fromisoformat(status["local_time"] + "+05:30")
    assert abs(local_time - datetime.now(timezone.utc)) < timedelta(minutes=5)
    browser.sign_in(proxy)
    browser.open_setting("Groups")
    try:
        for zone, warns in [("Asia/Tokyo", True), ("Asia/Kolkata", False)]:
            browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})
            browser.press("#group-cards button")
            text = browser.see("#form-dialog .host-clock", "UTC+5:30").text
            assert (f"timedatectl set-timezone {zone}" in text) == ("timedatectl" in text) == warns and browser.fits()
            browser.switch_to.active_element.send_keys(Keys.ESCAPE)
    finally:
        browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})
