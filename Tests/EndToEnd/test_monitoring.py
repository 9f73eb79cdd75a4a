"""The alert rules and the Grafana dashboard, against a real Prometheus that scrapes the proxy."""

import contextlib
import http.client
import itertools
import json
import math
import re
import subprocess
from urllib.parse import urlencode

import yaml

from harness import REPOSITORY, new_port, wait_until
from replica_support import Store

MONITORING = REPOSITORY / "Packaging/monitoring"


def test_the_alert_rules_pass_their_own_tests():
    result = subprocess.run(["promtool", "test", "rules", MONITORING / "alerts.test.yaml"], capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr


def start_prometheus(world, proxy):
    """Returns a function from a PromQL query to its numeric results."""
    port, target = new_port(), "{}:{}".format(*proxy.admin_address)
    settings = world.file("prometheus.yml", yaml.safe_dump({
        "global": {"scrape_interval": "200ms", "evaluation_interval": "500ms"},
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [{"job_name": "pinion", "static_configs": [{"targets": [target]}]}]}))
    process = world.enter_context(subprocess.Popen([
        "prometheus", f"--config.file={settings}", f"--storage.tsdb.path={world.folder}/samples",
        f"--web.listen-address=127.0.0.1:{port}", "--log.level=error"]))
    world.callback(process.kill)

    def query(expression):
        with contextlib.suppress(ConnectionRefusedError), \
                contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/api/v1/query?" + urlencode({"query": expression}))
            if (response := connection.getresponse()).status != 503:
                numbers = [float(series["value"][1]) for series in json.load(response)["data"]["result"]]
                return [number for number in numbers if not math.isnan(number)]
        return []

    return query


def test_every_panel_and_alert_has_data(world):
    good, impostor = world.upstream(), world.upstream()
    subscription = world.file_server({"/ads.txt": "ads.example\n"}).url("/ads.txt")
    proxy = world.proxy(
        good.entry(pins=[world.root.pin, world.leaf.pin], pins_expire="2099-01-01"),
        impostor.entry(pins=[world.authority().pin], match_domains=["bank.example"]),
        blocking={"lists": [subscription]}, timeout="200ms", limits={"tcp_connections": 1},
        shared_state=Store(world).settings())
    query, numbers = start_prometheus(world, proxy), itertools.count()
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    expressions = [re.sub(r"\$__(rate_interval|range)", "1m", target["expr"]).replace("$instance", ".+")
                   for panel in panels for target in panel["targets"]]
    expressions += set(re.findall(r"pinion_\w+", (MONITORING / "alerts.yaml").read_text()))
    expressions.append('ALERTS{alertname="PinionPinFailure", alertstate="firing"}')

    def all_have_data():
        with proxy.stream(), proxy.stream():  # One more than the limit.
            for name in (f"{next(numbers)}.example", "shop.example", "ads.example", f"{next(numbers)}.bank.example"):
                proxy.ask(name)
        expressions[:] = [expression for expression in expressions if not query(expression)]
        return not expressions

    with contextlib.suppress(AssertionError):
        wait_until(all_have_data, timeout=40, interval=0.3)
    assert expressions == []
