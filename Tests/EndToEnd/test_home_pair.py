"""docs/home-pair.md, followed on two boxes with the page's own commands and files. Run by `make home-pair`."""

import contextlib
import itertools
import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time

import pytest

from box import Box
from harness import REPOSITORY, Client, ip, question, values, wait_until

pytestmark = [pytest.mark.home_pair, pytest.mark.timeout(300)]

ROUTER, SHARED, NAME = "192.168.1.1", "192.168.1.53", "dns.home.example"
CONFIGURATION, RENEWAL = "/etc/pinion/pinion.yaml", "/etc/cron.daily/pinion-certificate"
devices = Client(SHARED, 53)


def blocks(heading):
    """The code blocks of one section of the guide."""
    section = (REPOSITORY / "docs/home-pair.md").read_text().split(f"\n## {heading}")[1].split("\n## ")[0]
    return re.findall(r"(?ms)^```\w+\n(.*?)^```", section)


def eventually(condition):
    """Waits for a condition whose query may go unanswered meanwhile."""
    def attempt():
        with contextlib.suppress(OSError):
            return condition()

    return wait_until(attempt, timeout=45, interval=0.1)


@pytest.fixture
def boxes(world, network):
    """Two boxes as the LAN guide leaves them, but with the test's upstream."""
    ip("link add home address 02:00:00:00:01:01 type bridge mcast_snooping 0", "link set home up",
       f"address add {ROUTER}/24 dev home")
    upstream = world.upstream(addresses=[ROUTER])
    boxes = [Box(world, "first", "192.168.1.2"), Box(world, "second", "192.168.1.3")]
    for box in boxes:
        box.add("/etc/pinion/root.pem", world.root.pem.decode())
        packaged, presets = box.file(CONFIGURATION).read_text(), "  - quad9\n  - cloudflare\n"
        assert presets in packaged
        entry = json.dumps(upstream.entry(ca_file="root.pem"), default=str)
        box.file(CONFIGURATION).write_text(packaged.replace(presets, f"  - {entry}\n"))
        box.switch_on()
        box.run("sudo pinion-lan")
    return boxes


def share_rules(boxes):
    install_redis, = blocks("1.")
    printed = boxes[0].run(install_redis)
    save_secrets, settings, restart = blocks("2.")
    for box in boxes:
        box.run(printed + save_secrets)
        box.add(CONFIGURATION, settings)
        box.run(restart)


def share_address(boxes):
    install, configuration, start = blocks("3.")
    for box in boxes:
        box.run(install)
        box.add("/etc/keepalived/keepalived.conf", configuration.replace("/usr/bin/", "/usr/local/bin/"))
        box.run(start)
    eventually(lambda: devices.resolves("shop.example", timeout=0.2))


@contextlib.contextmanager
def load(label):
    """Sends 500 queries a second to the shared address, and prints the longest silence between answers."""
    arrivals, done = [], threading.Event()
    queries = itertools.cycle([question(f"n{number}.example").to_wire() for number in range(200)])

    def send():
        start = time.monotonic()
        for count in itertools.count():
            if done.wait(start + count / 500 - time.monotonic()):
                return
            with contextlib.suppress(OSError):
                connection.send(next(queries))

    def receive():
        while not done.is_set():
            with contextlib.suppress(OSError):
                if connection.recv(512)[3] & 15 == 0:  # NOERROR
                    arrivals.append(time.monotonic())

    def wait_for_answers():
        count = len(arrivals)
        wait_until(lambda: len(arrivals) > count + 500, timeout=45)

    with devices.open_socket(timeout=0.1) as connection:
        threads = [threading.Thread(target=work) for work in (send, receive)]
        for thread in threads:
            thread.start()
        try:
            wait_for_answers()
            yield
            wait_for_answers()
        finally:
            done.set()
            for thread in threads:
                thread.join()
    print(f"{label}: longest silence {max(b - a for a, b in itertools.pairwise(arrivals)):.2f} s")


def holder_first(boxes):
    wait_until(lambda: sum(box.has(SHARED) for box in boxes) == 1)
    return sorted(boxes, key=lambda box: not box.has(SHARED))


def test_either_box_can_be_switched_off_and_learns_what_it_missed(boxes):
    boxes[0].run("pinion block older.example")
    share_rules(boxes)
    share_address(boxes)
    eventually(lambda: boxes[1].blocks("older.example"))
    wait_until(lambda: boxes[1].run("sudo pinion status").count("up to date") == 2)
    assert all("<title>" in box.run(f"curl -fsS http://{SHARED}:9153/") for box in boxes)
    for _ in boxes:
        holder, spare = holder_first(boxes)
        before, meanwhile = f"before.{holder.name}.example", f"meanwhile.{holder.name}.example"
        holder.run(f"pinion block {before}")
        eventually(lambda: spare.blocks(before))
        with load(f"the {holder.name} box loses power"):
            holder.switch_off()
        assert devices.blocks(before) and devices.resolves(f"new.{holder.name}.example", tcp=True)
        spare.run(f"pinion block {meanwhile}")
        with load(f"the {holder.name} box comes back"):
            holder.switch_on()
            eventually(lambda: holder.blocks(meanwhile, timeout=1))
        assert holder_first(boxes) == [spare, holder]

    holder, spare = holder_first(boxes)
    with load("pinion stops"):
        holder.run("systemctl stop pinion")
    assert holder_first(boxes) == [spare, holder]
    with load("the box without the address loses power"):
        holder.switch_off()


@pytest.fixture
def pebble(world, boxes):
    """A test CA and a DNS host, to which each box's lego turns instead. Gives a context that trusts the CA."""
    server = world.root.issue(ROUTER)
    settings = world.file("pebble.json", json.dumps({"pebble": {
        "listenAddress": f"{ROUTER}:14000", "managementListenAddress": f"{ROUTER}:15000",
        "certificate": str(server.chain_file), "privateKey": str(server.key_file),
        "certificateValidityPeriod": 90 * 86400}}))
    for command in (["pebble-challtestsrv", f"-dns01={ROUTER}:53", f"-management={ROUTER}:8055", "-http01=",
                     "-https01=", "-tlsalpn01="],
                    ["env", "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0", "pebble",
                     f"-config={settings}", f"-dnsserver={ROUTER}:53"]):
        world.callback(world.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).kill)
    for box in boxes:
        box.add_command("dns-host", f"""[ "$1" = present ] && verb=set || verb=clear
            curl -fsS -d '{{"host": "'$2'", "value": "'$3'"}}' http://{ROUTER}:8055/$verb-txt""")
        box.add_command("lego", f"""case "$*" in *renew) set -- "$@" --no-random-sleep --days "${{DAYS:-30}}"; esac
            export LEGO_CA_CERTIFICATES=/etc/pinion/root.pem EXEC_PATH=dns-host EXEC_POLLING_INTERVAL=1
            exec {shutil.which("lego")} --server https://{ROUTER}:14000/dir --dns.resolvers {ROUTER} \\
              --dns.disable-cp "$@"
            """)
    root = boxes[0].run("curl -fsS --retry 20 --retry-connrefused --cacert /etc/pinion/root.pem "
                        f"https://{ROUTER}:15000/roots/0")
    return ssl.create_default_context(cadata=root)


def test_each_box_gets_a_certificate_and_takes_up_its_renewal(boxes, pebble):
    def serials(host):
        """Of the certificates that DoT and DoH show."""
        found = set()
        for port in (853, 443):
            with pebble.wrap_socket(socket.create_connection((host, port), 5), server_hostname=NAME) as connection:
                found.add(connection.getpeercert()["serialNumber"])
        return found

    install, script, first_run, settings, restart = blocks("A certificate")
    for box in boxes:
        box.run(install)
        box.add(RENEWAL, script.replace("dns_host=desec", "dns_host=exec"))
        box.run(first_run)
        box.add(CONFIGURATION, settings)
        box.run(restart)
    share_address(boxes)
    assert values(devices.ask(NAME)) == [SHARED]
    with Client(SHARED, 853).stream(pebble, NAME) as stream:
        stream.send(question("shop.example"))
        assert stream.receive().answer

    for box in boxes:
        old, copied = serials(box.host), box.file("/etc/pinion/chain.pem").stat().st_mtime_ns
        box.run(RENEWAL)
        assert box.file("/etc/pinion/chain.pem").stat().st_mtime_ns == copied
        box.run(f"DAYS=100 {RENEWAL}")  # Which makes it due.
        wait_until(lambda: serials(box.host).isdisjoint(old))
