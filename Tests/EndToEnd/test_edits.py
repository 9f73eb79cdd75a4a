"""Settings that are changed through the API and the commands, over the configuration file."""

import gzip
import json
import signal
import subprocess
from urllib.parse import quote

import pytest

from harness import BINARY, concurrently, status, values, wait_until
from import_support import zipped

TABLET = "127.0.0.21"


def put(proxy, kind, name, value, revision=""):
    return proxy.api(f"settings/{kind}/{quote(name, safe='')}?revision={revision}", "PUT", value)


def entries(proxy, kind):
    return {entry["name"]: entry for entry in proxy.api(f"settings/{kind}").json()["entries"]}


def edits(proxy):
    return {f"{edit['kind']}/{edit['name']}": edit for edit in proxy.api("edits").json()["edits"]}


def test_every_entry_can_be_put_back_as_it_was_shown_and_shows_no_secret(world):
    server = world.file_server({"/a.txt?key=SECRET": "a.example\n"})
    private = server.url("/a.txt?key=SECRET").replace("://", "://me:SECRET@")
    proxy = world.proxy(
        blocking={"lists": [{"source": world.file("hosts", "10.0.0.5 nas.example\n"), "trusted": True}, private],
                  "allowlists": [world.file("ok", "ok.example\n")]},
        devices=[{"name": "Emma's iPad", "match": [TABLET]}], records=["*.a.lan 5 TXT \"a b\"", "*.a.lan A 10.0.0.1"],
        groups=[{"name": "kids", "clients": ["Emma's iPad"], "lists": [private], "schedule": "mon 21:00-07:00"}])
    for kind in ("lists", "allowlists", "devices", "groups", "records"):
        assert entries(proxy, kind) and "SECRET" not in json.dumps(entries(proxy, kind))
        for name, entry in entries(proxy, kind).items():
            assert put(proxy, kind, name, entry["value"], entry["revision"]).status == 200
    assert edits(proxy) == {} and "SECRET" not in proxy.api("backup").text


def test_a_files_own_list_can_be_switched_off_but_not_altered(world):
    path = world.file("ads", "ads.example\n")
    proxy = world.proxy(blocking={"lists": [path]})
    assert proxy.run("lists", "disable", "ads").returncode == 0 and proxy.resolves("ads.example")
    assert proxy.restart().resolves("ads.example") and entries(proxy, "lists")["ads"]["hides_file"]
    assert put(proxy, "lists", "ads", {"source": str(path), "trusted": True}).json()["field"] == "trusted"
    assert put(proxy, "lists", "ads", {"source": str(path), "format": "regex"}).json()["field"] == "source"
    assert proxy.run("lists", "enable", "ads").returncode == 0 and proxy.blocks("ads.example") and edits(proxy) == {}


def test_two_lists_with_one_file_name_keep_their_names(world):
    for folder in "ab":
        (world.folder / folder).mkdir()
    proxy = world.proxy(blocking={"lists": [world.file(f"{folder}/hosts", f"{folder}.example\n") for folder in "ab"]})
    proxy.run("lists", "remove", "hosts")
    assert list(entries(proxy, "lists")) == ["hosts-2"] and proxy.resolves("a.example") and proxy.blocks("b.example")


def test_of_two_people_who_saw_one_revision_only_one_succeeds(world):
    proxy = world.proxy(records=["nas.lan A 10.0.0.1"])
    seen = entries(proxy, "records")["nas.lan"]["revision"]
    answers = concurrently(
        lambda host: put(proxy, "records", "NAS.lan.", {"records": [f"A 10.0.0.{host}"]}, seen), [2, 3]
    )
    assert sorted(answer.status for answer in answers) == [200, 409]
    assert values(proxy.ask("nas.lan")) == ["10.0.0.2" if answers[0].status == 200 else "10.0.0.3"]
    assert put(proxy, "records", "nas.lan", {"records": ["A 10.0.0.9"]}, "new").status == 409
    assert proxy.api(f"settings/records/nas.lan?revision={seen}", "DELETE").status == 409


@pytest.mark.parametrize(
    "kind, value, field",
    [
        ("groups", {"clients": ["nobody"]}, "clients"),
        ("groups", {"clients": [TABLET], "schedule": "often"}, "schedule"),
        ("groups", {"clients": [TABLET], "services": ["tictok"]}, "services"),
        ("devices", {"match": ["x"]}, "match"),
        ("records", {"records": []}, "records"),
        ("records", {"records": ["A 1.2.3"]}, "records"),
        ("lists", {"source": "http://169.254.7.7/a"}, "source"),
        ("lists", {"source": "http://[fe80::1%25lo]/a"}, "source"),
        ("lists", {"source": "http://2851997447/a"}, "source"),
        ("lists", {"source": "http://a:b@127.0.0.1/a"}, "source"),
        ("lists", {"source": "builtin", "name": "other"}, "name"),
        ("upstreams", {"url": "udp://127.0.0.9", "match_domains": ["lan", ""]}, "match_domains"),
        ("upstreams", {"url": "udp://127.0.0.9", "match_domains": ["arpa"]}, "match_domains"),
        ("upstreams", {"url": "quad9", "pins_expire": "2020-01-01"}, "url"),
        ("upstreams", {"url": "tls://127.0.0.9"}, "url"),
    ],
)
def test_a_refusal_names_its_field_and_changes_nothing(world, kind, value, field):
    proxy = world.proxy()
    answer = put(proxy, kind, "mine", value)
    assert (answer.status, answer.json()["field"]) == (400, field) and edits(proxy) == {}


def test_presets_come_and_go_but_one_upstream_stays(world):
    proxy = world.proxy()
    assert proxy.api("settings/upstreams/upstream1", "DELETE").status == 400
    for name, url in [("family", "cloudflare-family-dot"), ("mine", "nextdns:abc123")]:
        assert put(proxy, "upstreams", name, {"url": url}).status == 200
    shown = {name: entry["value"]["url"] for name, entry in entries(proxy, "upstreams").items()}
    assert (shown["family"], shown["mine"]) == ("cloudflare-family-dot", "https://dns.nextdns.io")


def test_a_download_from_an_edit_avoids_link_local_servers_and_shows_no_other_page(world, network):
    network("address add 169.254.7.7/32 dev lo")
    server = world.file_server({"/page": "a.example\nthe code is: SECRET\nand {more}\n"})
    proxy = world.proxy(records=["inside.example A 169.254.7.7"])
    put(proxy, "lists", "inside", {"source": "http://inside.example:1/a"})
    put(proxy, "lists", "page", {"source": server.url("/page")})
    wait_until(lambda: proxy.blocks("a.example") and "link-local" in proxy.api("lists").text)
    assert "SECRET" not in proxy.api("lists").text + proxy.run("lists").stdout + proxy.run("check").stdout


def test_an_edit_that_no_longer_fits_is_left_out_named_and_kept(world):
    devices = [{"name": "tablet", "match": [TABLET]}]
    proxy = world.proxy(devices=devices)
    put(proxy, "groups", "kids", {"clients": ["tablet"], "rules": ["games.example"]})
    put(proxy, "records", "nas.lan", {"records": ["A 10.0.0.5"]})
    assert proxy.api("settings/devices/tablet", "DELETE").status == 400
    proxy.stop()
    proxy.configure(devices=[])
    assert proxy.start().resolves("games.example", source=TABLET) and values(proxy.ask("nas.lan")) == ["10.0.0.5"]
    for text in (proxy.log, proxy.run("status").stdout, proxy.run("check").stderr):
        assert "groups/kids no longer fits" in text
    assert put(proxy, "records", "tv.lan", {"records": ["A 10.0.0.6"]}).status == 200
    proxy.reload(devices=devices)
    assert proxy.blocks("games.example", source=TABLET) and edits(proxy)["groups/kids"]["problem"] is None


def test_the_file_may_name_a_device_from_an_edit_and_check_and_explain_see_edits(world):
    proxy = world.proxy(records=["nas.lan A 10.0.0.1"])
    put(proxy, "devices", "tablet", {"match": [TABLET]})
    put(proxy, "records", "nas.lan", {"records": ["A 10.0.0.5"]})
    proxy.reload(groups=[{"name": "kids", "clients": ["tablet"], "rules": ["games.example"]}])
    assert proxy.run("edits", "reset", "devices/TABLET").returncode == 2
    proxy.stop()
    assert "# The edit records/nas.lan hides the file's entry." in proxy.run("check").stdout
    assert "blocked" in proxy.run("explain", "games.example", "--client", "tablet").stdout


def test_edits_go_on_while_the_file_has_a_mistake(world):
    proxy = world.proxy(blocking={"rules": ["ads.example"]})
    proxy.reload(expect="error", threads="many")
    assert proxy.api("settings/blocking", "PATCH", {"response": "refused"}).status == 200
    assert status(proxy.ask("ads.example")) == "REFUSED"
    assert proxy.api("settings/blocking", "PATCH", {"response": None}).status == 200 and proxy.blocks("ads.example")


@pytest.mark.parametrize("content", ["{", '{"version": 2, "edits": []}'])
def test_a_damaged_or_newer_file_of_edits_is_left_alone(world, content):
    proxy = world.proxy()
    proxy.stop()
    (proxy.state_dir / "edits.json").write_text(content)
    assert proxy.start().resolves("a.example") and "no edit is in force" in proxy.log
    assert put(proxy, "records", "a.lan", {"records": ["A 10.0.0.1"]}).status == 409
    assert (proxy.state_dir / "edits.json").read_text() == content


def test_an_edit_that_cannot_be_saved_is_not_in_force(world):
    proxy = world.proxy()
    (proxy.state_dir / "edits.json").mkdir()
    assert (
        put(proxy, "records", "a.lan", {"records": ["A 10.0.0.1"]}).status == 409 and values(proxy.ask("a.lan")) == []
    )


@pytest.fixture
def backup(world):
    old = world.proxy(devices=[{"name": "tablet", "match": [TABLET]}])
    put(old, "groups", "kids", {"clients": ["tablet"], "services": ["tiktok"]})
    old.run("block", "games.example", "--client", "tablet")
    assert "1 edit and 1 manual rule" in old.run("backup", world.folder / "backup.json").stdout
    return json.loads((world.folder / "backup.json").read_text())


def used_proxy(world):
    proxy = world.proxy()
    put(proxy, "records", "a.lan", {"records": ["A 10.0.0.1"]})
    proxy.run("block", "old.example")
    return proxy


def test_a_restore_replaces_edits_and_rules_and_brings_the_devices(world, backup):
    backup["manual_rules"]["rules"] += [
        {"name": f"n{number}.{'x' * 40}.example", "action": "block"} for number in range(9000)
    ]
    new = used_proxy(world)
    assert new.run("restore", world.file("large.json", json.dumps(backup))).returncode == 0
    new.stop(signal.SIGKILL)
    assert list(edits(new.start())) == ["devices/tablet", "groups/kids"] and new.resolves("old.example")
    assert new.blocks("games.example", source=TABLET) and new.blocks("tiktok.com", source=TABLET)


def test_a_restore_that_a_crash_interrupted_is_finished(world, backup):
    new = used_proxy(world)
    new.stop()
    document = {"version": 1, "edits": backup["devices"], "restored_rules": backup["manual_rules"]}
    (new.state_dir / "edits.json").write_text(json.dumps(document))
    assert new.start().blocks("games.example", source=TABLET) and new.resolves("old.example")
    new.run("block", "later.example")
    assert new.restart().blocks("later.example")


def test_a_bad_backup_is_refused_whole(world, backup):
    path_edit = backup["edits"][0] | {"kind": "lists", "value": {"source": "/etc/hosts"}}
    new = used_proxy(world)
    for content, cause in [
        (json.dumps(backup)[:-40], "JSON"),
        (json.dumps(backup | {"version": 2}), "newer version"),
        ("{}", "not made by"),
        (json.dumps(backup) + " " * (2 << 20), "larger"),
        (b"PK\3\4", "cut off"),
        ("", "JSON"),
        (json.dumps(backup | {"edits": [*backup["edits"], path_edit]}), "lists/kids"),
        (json.dumps(backup | {"devices": []}), "not a client"),
        (json.dumps(backup | {"manual_rules": {}}), "rules"),
    ]:
        result = new.run("restore", world.file("bad.json", content))
        assert result.returncode == 2 and cause in result.stderr, cause
    assert list(edits(new)) == ["records/a.lan"] and new.blocks("old.example")


def store_edits(proxy, *made, **more):
    stored = [{"kind": kind, "name": name, "value": value, "removed": value is None, "time": "2026-01-01T00:00:00Z"}
              for kind, name, value in made]
    (proxy.state_dir / "edits.json").write_text(json.dumps({"version": 1, "edits": stored, **more}))


def test_edits_in_a_folder_that_is_mounted_late_are_not_overwritten(world):
    proxy = used_proxy(world)
    proxy.stop()
    saved, token = (proxy.state_dir / "edits.json").read_text(), proxy.token
    cover = 'mount -t tmpfs disk "$0" && echo "$1" > "$0/admin.token" && chmod 600 "$0"/* && shift && exec "$@"'
    proxy.wrapper = ["unshare", "--mount", "sh", "-c", cover, proxy.state_dir, token]
    proxy.start()
    subprocess.run(["nsenter", "--mount", "--target", str(proxy.process.pid), "umount", "--lazy", proxy.state_dir],
                   check=True)
    answer = put(proxy, "records", "b.lan", {"records": ["A 10.0.0.2"]})
    assert answer.status == 409 and "out of reach" in answer.text and "out of reach" in proxy.api("status").text
    assert (proxy.state_dir / "edits.json").read_text() == saved and proxy.api("backup").status != 200


def test_a_finished_restore_does_not_undo_later_rules(world, backup):
    new = used_proxy(world)
    new.run("restore", world.folder / "backup.json")
    new.run("block", "later.example")
    new.stop()
    restore = json.loads((new.state_dir / "rules.json").read_text())["restore"]
    store_edits(new, restored_rules=backup["manual_rules"] | {"restore": restore})
    assert new.start().blocks("later.example")


def test_restored_rules_that_cannot_be_saved_outlast_later_edits(world, backup):
    new = used_proxy(world)
    rules = new.state_dir / "rules.json"
    before = rules.read_text()
    rules.unlink()
    rules.mkdir()
    assert "not being saved" in new.run("restore", world.folder / "backup.json").stderr
    assert put(new, "records", "b.lan", {"records": ["A 10.0.0.2"]}).status == 200
    new.stop(signal.SIGKILL)
    rules.rmdir()
    rules.write_text(before)
    assert new.start().blocks("games.example", source=TABLET) and new.resolves("old.example")


def test_among_many_edits_only_the_misfits_are_left_out_and_they_survive_a_backup(world):
    proxy = world.proxy(records=[f"file{number}.lan A 10.0.0.1" for number in range(2000)])
    proxy.stop()
    store_edits(
        proxy, ("groups", "lost", {"clients": ["nobody"]}),
        *[("records", f"n{number}.lan", {"records": ["A 10.0.0.2"]}) for number in range(1000)],
        *[("groups", f"g{number}", {"clients": [f"10.1.0.{number}"]}) for number in range(200)])
    assert values(proxy.start().ask("n999.lan")) == ["10.0.0.2"]
    assert list(entries(proxy, "groups")) == [f"g{number}" for number in range(200)]
    new = world.proxy()
    answer = new.api("restore", "POST", proxy.api("backup").json())
    assert answer.status == 200 and "groups/lost no longer fits" in answer.text
    assert [key for key, edit in edits(new).items() if edit["problem"]] == ["groups/lost"]


@pytest.mark.parametrize("syntax", ["regex", "auto"])
def test_a_page_that_passes_for_patterns_is_not_shown(world, syntax):
    page = "".join(f"^line{number}.*|SECRET\n" for number in range(30)) + "(SECRET\n"
    proxy = world.proxy()
    put(proxy, "lists", "page", {"source": world.file_server({"/page": page}).url("/page"), "format": syntax})
    wait_until(lambda: proxy.blocks("line7.example"))
    shown = "".join(proxy.api(route).text for route in ("lists", "explain?name=line7.example", "queries"))
    assert "secret" not in shown.lower() and proxy.api("explain?name=line7.example").json()["line"] == 8


def test_the_keys_of_edits_are_masked_kept_and_never_taken_literally(world):
    server = world.file_server({"/a?key=SECRET": "a.example\n"})
    url, masked = server.url("/a?key=SECRET"), server.url("/a?***")
    proxy = world.proxy()
    put(proxy, "lists", "mine", {"source": url})
    put(proxy, "upstreams", "next", {"url": "nextdns-dot:secret"})
    assert put(proxy, "groups", "kids", {"clients": [TABLET], "lists": [masked]}).status == 200
    for route in ("edits", "settings/lists", "settings/groups", "settings/upstreams", "status", "backup"):
        assert "secret" not in proxy.api(route).text.lower(), route
    assert [proxy.run("lists", verb, "mine").returncode for verb in ("disable", "enable")] == [0, 0]
    backup = proxy.api("backup").json()
    assert proxy.api("restore", "POST", backup).json()["warnings"] == []
    assert (proxy.state_dir / "edits.json").read_text().count("key=SECRET") == 2
    wait_until(lambda: proxy.blocks("a.example", source=TABLET))
    assert put(proxy, "lists", "other", {"source": server.url("/b?***")}).json()["field"] == "source"
    assert world.proxy().api("restore", "POST", backup).text.count("Give it in full") == 3


def test_a_query_string_that_only_picks_a_form_comes_back_on_a_new_box(world):
    url = world.file_server({"/a?hostformat=hosts&showintro=0": "a.example\n"}).url("/a?hostformat=hosts&showintro=0")
    old, new = world.proxy(), world.proxy()
    put(old, "lists", "mine", {"source": url})
    assert new.api("restore", "POST", old.api("backup").json()).json()["warnings"] == []
    wait_until(lambda: new.blocks("a.example"))


def test_a_list_and_an_allowlist_cannot_share_a_name(world):
    proxy = world.proxy(blocking={"lists": [world.file("mine", "a.example\n")]})
    answer = put(proxy, "allowlists", "mine", {"source": "builtin"})
    assert (answer.status, answer.json()["field"]) == (400, "name") and edits(proxy) == {}


def test_check_asks_for_sudo_when_it_may_not_read_the_edits(world):
    proxy = used_proxy(world)
    proxy.stop()
    (proxy.state_dir / "edits.json").chmod(0)
    command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", BINARY,
               "check", "--config", proxy.config_file]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "with sudo" in said and "Mend" not in said


@pytest.mark.parametrize("cause", ["the edits cannot be read", "admin.editing is false"])
def test_dns_starts_although_a_group_needs_a_device_from_an_edit_that_is_not_in_force(world, cause):
    proxy = world.proxy()
    put(proxy, "devices", "tablet", {"match": [TABLET]})
    proxy.stop()
    proxy.configure(groups=[{"name": "kids", "clients": ["tablet", "127.0.0.22"], "rules": ["games.example"]}])
    if "read" in cause:
        (proxy.state_dir / "edits.json").write_text("{")
    else:
        proxy.env = {"PINION_ADMIN_EDITING": "false"}
    assert proxy.start().blocks("games.example", source="127.0.0.22")
    wait_until(lambda: cause in proxy.log)


def test_a_record_has_one_key_however_it_is_spelt_and_a_bad_edit_names_its_field(world, backup):
    proxy = world.proxy(records=["a.lan A 10.0.0.1"])
    put(proxy, "records", "\\097.lan", {"records": ["A 10.0.0.2"]})
    assert list(edits(proxy)) == ["records/a.lan"] and values(proxy.ask("a.lan")) == ["10.0.0.2"]
    backup["edits"][0]["time"] = "noon"
    assert 'edit 1 is not valid: "time"' in proxy.api("restore", "POST", backup).json()["error"]


def test_a_url_with_a_port_and_an_at_sign_works_and_shows_no_possible_password(world):
    server = world.file_server({"/SECRET@v2/a.txt": "a.example\n"})
    proxy = world.proxy(blocking={"lists": [server.url("/SECRET@v2/a.txt")]})
    wait_until(lambda: proxy.blocks("a.example"))
    assert "SECRET" not in "".join(proxy.api(route).text for route in ("lists", "settings/lists", "backup"))
    assert proxy.run("lists", "disable", "a.txt").returncode == 0 and proxy.resolves("a.example")


def test_a_packed_backup_is_restored(world):
    proxy = world.proxy()
    assert put(proxy, "records", "nas.lan", {"records": ["A 10.0.0.1"]}).status == 200
    backup = proxy.api("backup").text.encode()
    for content in [gzip.compress(backup), zipped({"a/backup.json": backup, "__MACOSX/a/._backup.json": b"x"})]:
        assert proxy.api("edits?all=true", "DELETE").status == 200
        assert proxy.run("restore", world.file("packed", content)).returncode == 0
        assert values(proxy.ask("nas.lan")) == ["10.0.0.1"]
    for content, cause in [(gzip.compress(backup)[:-20], "cut off"), (gzip.compress(bytes(3 << 20)), "2 MiB"),
                           (zipped({"a.json": backup, "b.json": backup}), "2 files")]:
        result = proxy.run("restore", world.file("packed", content))
        assert result.returncode == 2 and cause in result.stderr
