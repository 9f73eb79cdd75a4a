"""The sidecar example, run in namespaces the way a pod would run it, and asked through the C library."""

import json

import yaml

from harness import REPOSITORY, answer, asked_name, expected_address, usual_answer, wait_until
from pod import Pod

SERVICE, MACHINE = "database.default.svc.cluster.local", "ip-10-0-0-7.ec2.internal"


def cluster_dns(query):
    if asked_name(query) == "7.0.96.10.in-addr.arpa":
        return answer(query, f"@ 30 PTR {SERVICE}.")
    if asked_name(query) == MACHINE:
        return answer(query, "@ 1 A 10.0.0.7")
    return usual_answer(query) if asked_name(query) == SERVICE else answer(query, status="NXDOMAIN", soa=(30, 30))


def test_a_pod_resolves_cluster_names_and_sends_the_rest_through_pinion(world, network):
    config_map, deployment = yaml.safe_load_all((REPOSITORY / "Packaging/kubernetes/sidecar.yaml").read_text())
    network("address add 10.96.0.10/32 dev lo")
    cluster = world.upstream("udp", addresses=["10.96.0.10"], port=53, script=cluster_dns)
    public = world.upstream("doh")
    settings = yaml.safe_load(config_map["data"]["pinion.yaml"])
    settings["upstreams"] = [public.entry(), *(item for item in settings["upstreams"] if isinstance(item, dict))]
    config_map["data"]["pinion.yaml"] = json.dumps(settings)
    spec = deployment["spec"]["template"]["spec"]
    pod = Pod(world, spec, spec["initContainers"][0], [config_map])
    pod.wait_until_ready()

    def address_of(name):
        return pod.run("getent", "ahostsv4", name)[1].partition(" ")[0]

    assert address_of("database") == address_of("database.default") == expected_address(SERVICE)
    assert SERVICE in pod.run("getent", "hosts", "10.96.0.7")[1]
    assert address_of("shop.example") == expected_address("shop.example")
    assert address_of("doubleclick.net") == ""
    assert {item.name for item in public.received} == {"shop.example"} and cluster.count("shop.example") == 0

    assert address_of(MACHINE) == "10.0.0.7"
    cluster.script = lambda query: answer(query, status="SERVFAIL")
    wait_until(lambda: address_of(MACHINE + ".") == "")

    config_map["data"]["pinion.yaml"] = json.dumps(settings | {"blocking": {"rules": ["shop.example"]}})
    pod.update_volumes([config_map])
    wait_until(lambda: address_of("shop.example.") == "0.0.0.0")


def test_the_manifests_name_this_version(world):
    version = world.run("--version").stdout.split()[1]
    assert f"image: pinion:{version} " in (REPOSITORY / "Packaging/kubernetes/sidecar.yaml").read_text()
    assert yaml.safe_load((REPOSITORY / "Packaging/helm/pinion/Chart.yaml").read_text())["appVersion"] == version
