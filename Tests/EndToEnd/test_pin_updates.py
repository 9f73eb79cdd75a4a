"""Signed pin bundles: making them, taking them without a restart, and refusing bad ones."""

import base64
import json
import os
import tempfile
import time

import pytest
import yaml
from cryptography.hazmat.primitives import serialization

from harness import Page, World, answer, asked_name, usual_answer, wait_until
from trust_support import EVERY_TRANSPORT, spare_pin


class Publisher:
    def __init__(self, world: World, name: str = "signing.key") -> None:
        self.world, self.key_file = world, world.folder / name
        self.public_key = json.loads(world.run("pins", "keygen", self.key_file, "--json").stdout)["public_key"]

    def sign(self, serial: int, **upstreams: object) -> str:
        source = self.world.file("pins.yaml", yaml.safe_dump({"upstreams": upstreams}))
        result = self.world.run("pins", "sign", source, "--key", self.key_file, "--serial", serial)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def sign_by_hand(self, **payload):
        """Follows the manual's description of the format, without pinion."""
        key = serialization.load_pem_private_key(self.key_file.read_bytes(), None)
        content = json.dumps(payload).encode()
        parts = {"payload": content, "signature": key.sign(b"pinion pin bundle 1\n" + content)}
        return json.dumps({"format": 1} | {name: base64.b64encode(part).decode() for name, part in parts.items()})

    def settings(self, source: object, refresh: str = "50ms") -> dict[str, object]:
        return {"source": source, "public_key": self.public_key, "refresh": refresh}


@pytest.fixture
def publisher(world):
    return Publisher(world)


def updates(proxy, result):
    return proxy.metric("pinion_pin_updates_total", result=result)


def fresh_name():
    return f"n{time.monotonic_ns()}.example"


@EVERY_TRANSPORT
def test_a_bundle_repairs_breaks_and_switches_off_pins(world, upstream, publisher):
    site = world.file_server({"/pins.json": Page(status=404)})
    proxy = world.proxy(upstream.entry(leaf_pins=[spare_pin(world)]),
                        pin_updates=publisher.settings(site.url("/pins.json")))
    assert proxy.fails(fresh_name()) and wait_until(lambda: updates(proxy, "failed"))
    site.files["/pins.json"] = publisher.sign(1, upstream1={"pins": [world.root.pin]})
    wait_until(lambda: proxy.resolves(fresh_name()))
    site.files["/pins.json"] = publisher.sign(2, **{world.leaf.names[0]: {"pins": [spare_pin(world)]}})
    wait_until(lambda: proxy.fails(fresh_name()))
    site.files["/pins.json"] = publisher.sign(3, upstream1={"pin_mode": "report"})
    wait_until(lambda: proxy.resolves(fresh_name()))
    assert updates(proxy, "applied") == 3 and updates(proxy, "refused") == 0


def test_a_bundle_applies_when_only_root_could_read_the_client_key(world, publisher):
    server, laptop = world.upstream(client_authority=world.root), world.intermediate.issue("laptop.example")
    laptop.key_file.chmod(0o600)
    entry = server.entry(pins=[spare_pin(world)],
                         client_identity={"certificate": laptop.chain_file, "key": laptop.key_file})
    site = world.file_server({"/": publisher.sign(1, upstream1={"pins": [world.root.pin]})})
    with tempfile.TemporaryDirectory() as state:
        try:
            os.chown(state, 65534, 65534)
        except OSError:
            pytest.skip("there is only one user in this namespace")
        proxy = world.proxy(entry, user="nobody", state_dir=state, pin_updates=publisher.settings(site.url("/")))
        wait_until(lambda: proxy.resolves(fresh_name()))
        assert proxy.restart().resolves(fresh_name()) and proxy.stop() == 0


def test_bad_bundles_are_refused_also_after_a_restart(world, publisher):
    lock_out = {"upstream1": {"pins": [spare_pin(world)]}}
    genuine, later = json.loads(publisher.sign(9, upstream1={"pin_mode": "report"})), publisher.sign(9, **lock_out)
    bad = [
        (json.dumps({"serial": 9, "expires": "2999-01-01", "upstreams": lock_out}), "not a signed pin bundle"),
        (json.dumps(genuine | {"payload": json.loads(later)["payload"]}), "signature does not match"),
        (Publisher(world, "other.key").sign(9, **lock_out), "signature does not match"),
        (publisher.sign_by_hand(serial=9, expires="2020-01-01", upstreams=lock_out), "expired on 2020-01-01"),
        (publisher.sign(4, **lock_out), "not newer than 5"),
        (publisher.sign(5, **lock_out), "not newer than 5"),
        (json.dumps(genuine | {"format": 2}), "needs a newer pinion"),
        (later[:40], "not valid JSON"),
    ]
    source = world.file("bundle.json", publisher.sign_by_hand(
        serial=5, expires="2999-01-01", upstreams={"upstream1": {"pins": [world.root.pin]}}))
    proxy = world.proxy(world.upstream().entry(pins=[spare_pin(world)]), pin_updates=publisher.settings(source))
    assert proxy.resolves(fresh_name())
    for content, cause in bad:
        before = updates(proxy, "refused")
        world.file("bundle.json", content)
        wait_until(lambda: updates(proxy, "refused") > before + 1)
        assert proxy.resolves(fresh_name())
        start = len(proxy.log)
        assert proxy.restart().resolves(fresh_name())
        wait_until(lambda: cause in proxy.log[start:])
    assert f"{world.root.pin} (pinned)" in proxy.run("doctor").stdout


def test_a_changed_file_is_noticed_long_before_the_refresh(world, publisher):
    source = world.folder / "bundle.json"
    proxy = world.proxy(world.upstream().entry(pins=[spare_pin(world)]), pin_updates=publisher.settings(source, "24h"))
    world.file("bundle.json", publisher.sign(1, upstream1={"pins": [world.root.pin]}))
    wait_until(lambda: proxy.resolves(fresh_name()))
    proxy.reload(pin_updates=None)
    assert proxy.fails(fresh_name())


def test_the_kill_switch_arrives_when_pins_stop_every_look_up(world, publisher):
    def script(query):
        is_site = asked_name(query) == "pins.example" and query.question[0].rdtype == 1
        return answer(query, "@ 0 A 127.0.0.1") if is_site else usual_answer(query, ttl=0)

    server = world.upstream(script=lambda query: answer(query) if query.question[0].rdtype == 28 else script(query))
    site = world.file_server({"/": publisher.sign(1, upstream1={"leaf_pins": [world.leaf.pin]})})
    proxy = world.proxy(server, bootstrap=[server], cache={"size": 0},
                        pin_updates=publisher.settings(site.url("/", "pins.example"), "24h"))
    wait_until(lambda: updates(proxy, "applied"))
    server.present(world.intermediate.issue())
    site.files["/"] = publisher.sign(2, upstream1={"pin_mode": "report"})
    proxy.restart()
    wait_until(lambda: proxy.resolves(fresh_name()))


@pytest.mark.parametrize("saved, is_kept", [('{"format": 99}', True), ('{"form', False)])
def test_a_saved_bundle_from_a_newer_version_is_kept_and_a_damaged_one_replaced(world, publisher, saved, is_kept):
    source = world.file("bundle.json", publisher.sign(1, upstream1={"pins": [world.root.pin]}))
    path = world.file("state/pin-bundle.json", saved)
    proxy = world.proxy(world.upstream().entry(pins=[spare_pin(world)]), state_dir=path.parent,
                        pin_updates=publisher.settings(source))
    assert proxy.resolves("a.example") and (path.read_text() == saved) == is_kept


def test_keygen_and_sign_refuse_mistakes(world, publisher):
    key = publisher.key_file.read_bytes()
    again = world.run("pins", "keygen", publisher.key_file)
    assert again.returncode == 2 and publisher.key_file.read_bytes() == key
    assert publisher.key_file.stat().st_mode & 0o777 == 0o600
    sound = "upstreams: {a: {pin_mode: report}}"
    for text, options, cause in [
        ("upstreams: {a: {pins: [nonsense]}}", [], "is not a pin"),
        ("upstreams: {a: {ca_file: x.pem}}", [], "unknown key"),
        ("upstreams: {a: {pins: []}}", [], "changes nothing"),
        ("upstreams: {a: {pin_mode: off}}", [], "enforce or report"),
        ("upstreams: [a]", [], "must map"),
        (sound, ["--expires", "2020-01-01"], "in the future"),
        (sound, ["--serial", "many"], "whole number"),
    ]:
        result = world.run("pins", "sign", world.file("pins.yaml", text), "--key", publisher.key_file, *options)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
    result = world.run("pins", "sign", world.file("pins.yaml", sound), "--key", world.leaf.key_file)
    assert result.returncode == 2 and "not an Ed25519 key" in result.stderr
