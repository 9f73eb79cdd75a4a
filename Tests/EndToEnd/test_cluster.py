"""The sidecar example and the Helm chart, against a real API server. Run by `make kubernetes`."""

import itertools
import json
import re
import ssl
import subprocess

import pytest
import yaml

from harness import (HOST, REPOSITORY, Client, Page, World, answer, ip, new_port, question, scratch_network, status,
                     values as addresses, wait_until)
from lan_support import LAN
from pod import Pod
from replica_support import SECRET, Store

pytestmark = pytest.mark.cluster

CHART = REPOSITORY / "Packaging/helm/pinion"
CLUSTER_DNS = "10.96.0.10"


def operator_definition(kind):
    """A stand-in for one of the Prometheus Operator's definitions, which checks nothing inside the spec."""
    plural, schema = kind.lower() + "s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.monitoring.coreos.com"},
            "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": "v1", "served": True, "storage": True,
                                   "schema": {"openAPIV3Schema": schema}}]}}


class Cluster:
    """etcd, the API server and the controllers. There is no node, so pods are admitted but never run."""

    def __init__(self, world):
        self.world, self.namespace = world, "default"
        etcd, peer, port = f"http://127.0.0.1:{new_port()}", f"http://127.0.0.1:{new_port()}", new_port()
        signer, tokens = world.root.issue(key="rsa2048"), world.file("tokens.csv", "test,admin,1,system:masters\n")
        self.config = world.file("kubeconfig", json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "users": [{"name": "test", "user": {"token": "test"}}],
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://127.0.0.1:{port}", "certificate-authority": str(world.root.file)}}]}))
        self.start("etcd", f"--data-dir={world.folder}/etcd", f"--listen-client-urls={etcd}",
                   f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}", "--unsafe-no-fsync")
        self.start("kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1", f"--secure-port={port}",
                   "--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none", f"--token-auth-file={tokens}",
                   f"--tls-cert-file={world.leaf.chain_file}", f"--tls-private-key-file={world.leaf.key_file}",
                   "--service-cluster-ip-range=10.96.0.0/16", "--service-account-issuer=test",
                   f"--service-account-key-file={signer.file}", f"--service-account-signing-key-file={signer.key_file}")
        wait_until(lambda: self.run("kubectl", "get", "--raw=/readyz", check=False) == "ok", timeout=90, interval=1)
        self.start("kube-controller-manager", f"--kubeconfig={self.config}", "--leader-elect=false", "--secure-port=0",
                   "--controllers=deployment,replicaset,serviceaccount,disruption")
        for kind in ("ServiceMonitor", "PrometheusRule"):
            self.run("kubectl", "apply", "--filename=-", input=json.dumps(operator_definition(kind)))
        self.run("kubectl", "create", "service", "clusterip", "kube-dns", "--namespace=kube-system", "--tcp=53",
                 f"--clusterip={CLUSTER_DNS}")

    def start(self, *command):
        with (self.world.folder / f"{command[0]}.log").open("w") as log:
            self.world.callback(self.world.enter_context(subprocess.Popen(command, stdout=log, stderr=log)).kill)

    def run(self, tool, *arguments, check=True, input=None):
        command = ["env", f"HOME={self.world.folder}", tool, f"--kubeconfig={self.config}",
                   f"--namespace={self.namespace}", *arguments]
        result = subprocess.run(command, input=input, text=True, capture_output=True)
        assert not check or result.returncode == 0 and "Warning" not in result.stderr, result.stdout + result.stderr
        return result.stdout if result.returncode == 0 else result.stderr

    def get(self, *what):
        return json.loads(self.run("kubectl", "get", *what, "--output=json"))["items"]

    def install(self, values, check=True):
        chart = [CHART, "--values", self.world.file("values.json", json.dumps(values))]
        self.run("helm", "lint", "--strict", *chart, check=check)
        return self.run("helm", "upgrade", "--install", "dns", *chart, check=check)

    def admitted_pods(self, count):
        wait_until(lambda: len(self.get("pods")) == count, timeout=60, interval=0.5)
        return self.get("pods")

    def secret(self, name, files):
        self.run("kubectl", "create", "secret", "generic", name, *(f"--from-file={k}={v}" for k, v in files.items()))

    def pod(self, values):
        """Installs the chart, and gives what a Pod needs."""
        self.install(values)
        spec = self.admitted_pods(2)[0]["spec"]
        return spec, spec["containers"][0], self.get("configmaps,secrets")

    def settings(self):
        files = self.get("configmaps", "--selector=app.kubernetes.io/name=pinion")[0]["data"]
        return yaml.safe_load(files["pinion.yaml"])


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with World(tmp_path_factory.mktemp("cluster")) as world:
        yield Cluster(world)


@pytest.fixture
def cluster(servers):
    """A new namespace that enforces the restricted Pod Security profile."""
    servers.namespace = f"test{new_port()}"
    servers.run("kubectl", "create", "namespace", servers.namespace)
    servers.run("kubectl", "label", "namespace", servers.namespace, "pod-security.kubernetes.io/enforce=restricted")
    return servers


def is_blocked(client, name):
    return status(client.ask(name)) == "NXDOMAIN"


def test_the_namespace_rejects_an_ordinary_pod(cluster):
    wait_until(lambda: cluster.get("serviceaccounts"), timeout=60, interval=0.5)
    assert "violates PodSecurity" in cluster.run("kubectl", "run", "plain", "--image=pinion", check=False)


def test_the_sidecar_is_admitted(cluster):
    cluster.run("kubectl", "apply", "--validate=strict", "--filename", REPOSITORY / "Packaging/kubernetes/sidecar.yaml")
    assert cluster.admitted_pods(1)[0]["spec"]["initContainers"][0]["restartPolicy"] == "Always"


def test_the_default_chart_is_admitted_and_its_configuration_is_valid(cluster, world):
    cluster.install({})
    spec = cluster.admitted_pods(2)[0]["spec"]
    assert spec["containers"][0]["resources"]["limits"]["memory"] == "64Mi"
    wait_until(lambda: cluster.get("poddisruptionbudgets")[0]["status"]["expectedPods"] == 2, interval=0.5)
    Pod(world, spec, spec["containers"][0], cluster.get("configmaps,secrets")).wait_until_ready()


def test_only_a_setting_that_needs_a_restart_replaces_the_pods(cluster):
    cluster.install({})
    token = cluster.get("secrets", "--field-selector=type=Opaque")[0]["data"]
    for config, generation in [({"blocking": {"rules": ["ads.example"]}}, 1), ({"threads": 2}, 2)]:
        cluster.install({"config": config})
        assert cluster.get("deployments")[0]["metadata"]["generation"] == generation
    assert cluster.get("secrets", "--field-selector=type=Opaque")[0]["data"] == token


@pytest.mark.parametrize("values, cause", [
    ({"config": {"listen": ":53"}}, "config.listen is set by the chart"),
    ({"encrypted": {"name": HOST}}, "needs encrypted.tlsSecret"),
    ({"sharedState": {"url": "redis://10.96.0.20"}}, "needs sharedState.secret"),
    ({"sharedState": {"url": "redis://:password@10.96.0.20", "secret": "shared"}}, "sharedState/url"),
    ({"prometheusRule": {"enabled": True}}, "needs serviceMonitor.enabled"),
    ({"replicaCount": 3}, "replicaCount"), ({"image": {"digest": "1234"}}, "image/digest"),
])
def test_mistaken_values_are_explained(cluster, values, cause):
    assert cause in cluster.install(values, check=False)


def test_every_option_together_makes_a_pod_that_serves_and_reloads(cluster, world):
    upstream, device = world.upstream(client_authority=world.root), world.root.issue("device.example")
    for name, files in {"tls": {"tls.crt": world.leaf.chain_file, "tls.key": world.leaf.key_file},
                        "devices": {"ca.crt": world.root.file}, "identity": {"id.p12": device.pkcs12_file()},
                        "own-token": {"token": world.file("token", "a-token-of-our-own-choosing-0123456789")}}.items():
        cluster.secret(name, files)
    values = {
        "config": {"cache": {"size": 4194304}, "blocking": {"lists": ["ads.txt"]}, "upstreams": [
            upstream.entry(ca_file="root.pem", client_identity={"pkcs12": "/run/secrets/pinion/identity/id.p12"})]},
        "files": {"ads.txt": "ads.example\n", "root.pem": world.root.pem.decode()}, "secrets": ["identity"],
        "admin": {"tokenSecret": "own-token"}, "image": {"pullSecrets": ["registry"]}, "env": {"TZ": "UTC"},
        "encrypted": {"name": HOST, "tlsSecret": "tls", "clientCASecret": "devices"},
        "service": {"type": "LoadBalancer", "clusterIP": "10.96.0.53", "ipFamilyPolicy": "PreferDualStack",
                    "loadBalancerSourceRanges": ["10.0.0.0/8"]},
        "autoscaling": {"enabled": True}, "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "nodeSelector": {"role": "dns"}, "tolerations": [{"operator": "Exists"}], "podAnnotations": {"team": "net"},
        "prometheusRule": {"enabled": True}, "networkPolicy": {"enabled": True}}
    cluster.install(values)
    rendered = cluster.run("helm", "get", "manifest", "dns")
    cluster.run("kubectl", "replace", "--dry-run=server", "--validate=strict", "--filename=-", input=yaml.safe_dump_all(
        item for item in yaml.safe_load_all(rendered) if item))
    watched = cluster.get("servicemonitors")[0]["spec"]["selector"]["matchLabels"]
    selected = cluster.get("services", "--selector", ",".join(map("=".join, watched.items())))
    assert [service["metadata"]["name"] for service in selected] == ["dns-pinion-admin"]
    assert cluster.get("horizontalpodautoscalers")[0]["spec"]["scaleTargetRef"]["name"] == "dns-pinion"

    spec = cluster.admitted_pods(1)[0]["spec"]
    pod = Pod(world, spec, spec["containers"][0], cluster.get("configmaps,secrets"))
    pod.wait_until_ready()
    client = Client("127.0.0.1", pod.port("dns"))
    assert client.resolves("shop.example") and is_blocked(client, "ads.example")
    assert pod.run("pinion", "status")[0] == 0
    context = ssl.create_default_context(cafile=world.root.file)
    context.load_cert_chain(device.chain_file, device.key_file)
    with Client("127.0.0.1", pod.port("dot")).stream(context, HOST) as stream:
        stream.send(question("shop.example"))
        assert stream.receive().answer

    values["files"]["ads.txt"] = "shop.example\n"
    cluster.install(values)
    pod.update_volumes(cluster.get("configmaps,secrets"))
    wait_until(lambda: is_blocked(client, "shop.example"))


def test_cluster_and_cloud_names_work_by_default_and_are_never_stale(cluster, world):
    parts = cluster.pod({})
    world.enter_context(scratch_network())
    ip(f"address add {CLUSTER_DNS}/32 dev lo")
    cluster_dns = world.upstream("udp", addresses=[CLUSTER_DNS], port=53,
                                 script=lambda query: answer(query, "@ 1 A 10.96.0.7"))
    node = LAN(world).device(53)
    with scratch_network(node.namespace):
        node_dns = world.upstream("udp", addresses=[node.v4], port=53,
                                  script=lambda query: answer(query, "@ 1 A 10.0.0.7"))
    pod = Pod(world, *parts, resolvers={"Default": node.v4, "ClusterFirst": CLUSTER_DNS})
    pod.wait_until_ready()
    client = Client("127.0.0.1", pod.port("dns"))
    names = {"db.default.svc.cluster.local": "10.96.0.7", "ip-10-0-0-7.ec2.internal": "10.0.0.7",
             "vm.internal.cloudapp.net": "10.0.0.7"}
    assert {name: addresses(client.ask(name))[0] for name in names} == names
    # The cluster's DNS may forward to pinion whatever it does not know itself.
    assert all(item.name.endswith("cluster.local") for item in cluster_dns.received)
    assert is_blocked(client, "doubleclick.net")
    cluster_dns.script = node_dns.script = lambda query: answer(query, status="SERVFAIL")
    wait_until(lambda: all(map(client.fails, names)))


@pytest.mark.parametrize("service, other_name", [("ClusterIP", "NOERROR"), ("LoadBalancer", "NXDOMAIN")])
def test_a_new_pod_finds_the_store_by_its_name_and_is_ready_with_the_rules(cluster, world, service, other_name):
    cluster.secret("shared", {"secret": world.file("secret", SECRET)})
    cluster.secret("valkey", {"password": world.file("password", "open-sesame")})
    port = new_port()
    parts = cluster.pod({"service": {"type": service}, "sharedState": {
        "url": f"redis://valkey.default.svc.cluster.local:{port}", "secret": "shared", "passwordSecret": "valkey"}})
    world.enter_context(scratch_network())
    ip(f"address add {CLUSTER_DNS}/32 dev lo")
    world.upstream("udp", addresses=[CLUSTER_DNS], port=53, script=lambda query: answer(query, "@ 1 A 127.0.0.1"))
    Store(world, port=port)("CONFIG", "SET", "requirepass", "open-sesame")
    old = Pod(world, *parts, resolvers={"Default": CLUSTER_DNS, "ClusterFirst": CLUSTER_DNS}, name="old")
    old.wait_until_ready()
    assert old.run("pinion", "block", "games.example")[0] == 0
    old.process.terminate()
    old.process.wait()

    new = Pod(world, *parts, resolvers={"Default": CLUSTER_DNS, "ClusterFirst": CLUSTER_DNS}, name="new")
    new.wait_until_ready()
    client = Client("127.0.0.1", new.port("dns"))
    assert is_blocked(client, "games.example") and status(client.ask("db.default.svc.cluster.local")) == other_name


OWN_CLUSTER = {"name": "cluster", "url": "udp://10.96.0.11", "match_domains": [".Cluster.local", "internal"]}


@pytest.mark.parametrize("values, added, policy", [
    ({"config": {"upstreams": "google"}}, ["chart-cluster", "chart-node"], "Default"),
    ({"config": {"upstreams": ["quad9", OWN_CLUSTER]}}, ["chart-node"], "Default"),
    ({"config": {"upstreams": ["quad9", {"url": "network", "match_domains": "cluster.local"}]}}, [], "ClusterFirst"),
    ({"service": {"type": "NodePort"}}, [], "ClusterFirst"),
    ({"service": {"type": "NodePort"}, "localNames": {"enabled": True, "clusterDNS": "fd00::a", "nodeDomains": []}},
     ["chart-cluster"], "Default"),
])
def test_local_names_yield_to_the_users_upstreams_and_stay_inside_the_cluster(cluster, world, values, added, policy):
    spec, _, _ = cluster.pod(values)
    upstreams = cluster.settings()["upstreams"]
    ours = [item for item in upstreams if isinstance(item, dict) and item.get("name", "").startswith("chart-")]
    assert [item["name"] for item in ours] == added and spec["dnsPolicy"] == policy
    assert OWN_CLUSTER not in upstreams or "internal" not in ours[0]["match_domains"]
    assert world.run("check", "--config", world.file("a.yaml", json.dumps({"upstreams": upstreams}))).returncode == 0


def test_a_release_whose_values_lack_the_newer_keys_still_upgrades(cluster, world):
    """That is what the templates see under `helm upgrade --reuse-values`."""
    newer = dict.fromkeys(["localNames", "sharedState", "prometheusRule", "networkPolicy", "podSecurityContext"])
    spec, container, objects = cluster.pod(newer | {"image": {"digest": None, "tag": 7}, "replicas": "2",
                                                    "nodeSelector": None, "env": {"PINION_THREADS": 1}})
    assert spec["securityContext"]["runAsUser"] == 65532 and container["image"] == "pinion:7"
    Pod(world, spec, container, objects).wait_until_ready()


def test_a_pod_that_lacks_a_list_is_alive_but_not_ready_over_ipv6_and_https(cluster, world):
    publisher = world.file_server({"/ads": Page(status=503)})
    cluster.secret("admin", {"tls.crt": world.leaf.chain_file, "tls.key": world.leaf.key_file})
    admin = {"certificate": "/run/secrets/pinion/admin/tls.crt", "key": "/run/secrets/pinion/admin/tls.key"}
    pod = Pod(world, *cluster.pod({"secrets": ["admin"], "serviceMonitor": {"enabled": True},
                                   "config": {"admin": admin, "blocking": {"lists": [publisher.url("/ads")]}}}))
    assert cluster.get("servicemonitors")[0]["spec"]["endpoints"][0]["scheme"] == "https"
    wait_until(lambda: pod.passes("startupProbe", "[::1]"))
    assert pod.passes("livenessProbe", "[::1]") and not pod.passes("readinessProbe", "[::1]")
    publisher.files["/ads"] = "ads.example\n"
    pod.wait_until_ready("[::1]")
    assert is_blocked(Client("::1", pod.port("dns")), "ads.example")


def test_the_image_and_the_user_can_be_chosen(cluster, world):
    digest, user = "sha256:" + "ab" * 32, {"runAsUser": 1000660000, "runAsGroup": None, "fsGroup": 1000660000}
    spec, container, objects = cluster.pod({"image": {"digest": digest}, "podSecurityContext": user})
    assert container["image"].endswith(f"@{digest}") and {key: spec["securityContext"].get(key) for key in user} == user
    Pod(world, spec, container, objects).wait_until_ready()


def test_the_network_policy_opens_what_the_pod_serves_and_uses(cluster):
    def ports(rule):
        return {(port["port"], port["protocol"]) for port in rule["ports"]}

    values = {"networkPolicy": {"enabled": True}, "encrypted": {"name": HOST, "tlsSecret": "tls"},
              "sharedState": {"url": "redis://[fd00::6]:7000/0", "secret": "shared"}}
    _, container, _ = cluster.pod(values)
    policy = cluster.get("networkpolicies")[0]["spec"]
    dns, admin = policy["ingress"]
    assert ports(dns) | ports(admin) == {(port["containerPort"], port["protocol"]) for port in container["ports"]}
    assert "from" not in dns and admin["from"] and ports(admin) == {(9153, "TCP")}
    assert ports(policy["egress"][0]) == {(7000, "TCP"), *itertools.product((53, 443, 853), ("UDP", "TCP"))}
    selector = ",".join(map("=".join, policy["podSelector"]["matchLabels"].items()))
    assert len(cluster.get("pods", "--selector", selector)) == 2

    cluster.install(values | {"networkPolicy": {"enabled": True, "adminClients": []}})
    assert cluster.get("networkpolicies")[0]["spec"]["ingress"] == [dns]


def test_the_alerts_are_the_projects_and_see_only_this_release(cluster, world):
    cluster.install({"serviceMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}})
    spec = cluster.get("prometheusrules")[0]["spec"]
    # test_monitoring.py shows that pinion has each metric of that file.
    original = (REPOSITORY / "Packaging/monitoring/alerts.yaml").read_text()
    assert set(re.findall(r"pinion_\w+", json.dumps(spec))) == set(re.findall(r"pinion_\w+", original))

    def only_alert(alert, service, upstreams):
        """A test in which a Service's pod reports these upstreams as up or down for ten minutes."""
        scope = f'job="pinion",namespace="{cluster.namespace}",service="{service}"'
        inputs = [{"series": f'pinion_upstream_up{{{scope},upstream="{name}"}}', "values": f"{value}x10"}
                  for name, value in upstreams.items()]
        return {"interval": "1m", "input_series": [{"series": f"up{{{scope}}}", "values": "1x10"}, *inputs],
                "promql_expr_test": [{"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "9m",
                                      "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}]}]}

    rules = world.file("rules.yaml", yaml.safe_dump(spec))
    tests = world.file("tests.yaml", yaml.safe_dump({"rule_files": [str(rules)], "tests": [
        only_alert("PinionAllUpstreamsDown", "dns-pinion-admin", {"quad9": 0, "chart-cluster": 1}),
        only_alert("PinionNoReplicas", "another-admin", {"quad9": 0})]}))
    for command in (["check", "rules", rules], ["test", "rules", tests]):
        result = subprocess.run(["promtool", *command], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
