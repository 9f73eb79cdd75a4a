"""The sidecar example and the Helm chart, against a real API server. Run by `make kubernetes`."""

import json
import ssl
import subprocess

import pytest
import yaml

from harness import HOST, REPOSITORY, Client, World, new_port, question, wait_until
from pod import Pod

pytestmark = pytest.mark.cluster

CHART = REPOSITORY / "Packaging/helm/pinion"
# A stand-in for the Prometheus Operator's definition, which checks nothing inside the spec.
SERVICE_MONITOR = {
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
             "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
             "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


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
        self.run("kubectl", "apply", "--filename=-", input=json.dumps(SERVICE_MONITOR))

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


@pytest.mark.parametrize("values, cause", [({"config": {"listen": ":53"}}, "config.listen is set by the chart"),
                                           ({"encrypted": {"name": HOST}}, "needs encrypted.tlsSecret")])
def test_mistaken_values_are_explained(cluster, values, cause):
    assert cause in cluster.install(values, check=False)


def test_every_option_together_makes_a_pod_that_serves_and_reloads(cluster, world):
    upstream, device = world.upstream(client_authority=world.root), world.root.issue("device.example")
    for name, files in {"tls": {"tls.crt": world.leaf.chain_file, "tls.key": world.leaf.key_file},
                        "devices": {"ca.crt": world.root.file}, "identity": {"id.p12": device.pkcs12_file()},
                        "own-token": {"token": world.file("token", "a-token-of-our-own-choosing-0123456789")}}.items():
        cluster.run("kubectl", "create", "secret", "generic", name, *(f"--from-file={k}={v}" for k, v in files.items()))
    values = {
        "config": {"cache": {"size": 4194304}, "blocking": {"lists": ["ads.txt"]}, "upstreams": [
            upstream.entry(ca_file="root.pem", client_identity={"pkcs12": "/run/secrets/pinion/identity/id.p12"})]},
        "files": {"ads.txt": "ads.example\n", "root.pem": world.root.pem.decode()}, "secrets": ["identity"],
        "admin": {"tokenSecret": "own-token"}, "image": {"pullSecrets": ["registry"]}, "env": {"TZ": "UTC"},
        "encrypted": {"name": HOST, "tlsSecret": "tls", "clientCASecret": "devices"},
        "service": {"type": "LoadBalancer", "clusterIP": "10.96.0.53", "loadBalancerSourceRanges": ["10.0.0.0/8"]},
        "autoscaling": {"enabled": True}, "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "nodeSelector": {"role": "dns"}, "tolerations": [{"operator": "Exists"}], "podAnnotations": {"team": "net"}}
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
    assert client.resolves("shop.example") and client.blocks("ads.example") and pod.run("pinion", "status")[0] == 0
    context = ssl.create_default_context(cafile=world.root.file)
    context.load_cert_chain(device.chain_file, device.key_file)
    with Client("127.0.0.1", pod.port("dot")).stream(context, HOST) as stream:
        stream.send(question("shop.example"))
        assert stream.receive().answer

    values["files"]["ads.txt"] = "shop.example\n"
    cluster.install(values)
    pod.update_volumes(cluster.get("configmaps,secrets"))
    wait_until(lambda: client.blocks("shop.example"))
