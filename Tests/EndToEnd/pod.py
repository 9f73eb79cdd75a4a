"""Plays kubelet for one container: its volumes, user and probes, with the binary for the image."""

import base64
import shlex
import subprocess
import time

from harness import BINARY, wait_until
from harness.proxy import environment


def with_control_group(file, value):
    """A wrapper under which a process reads this limit as its container's. Nothing enforces it."""
    script = f'mount -t tmpfs cgroup /sys/fs/cgroup && echo "{value}" >/sys/fs/cgroup/{file} && exec "$@"'
    return ["unshare", "--mount", "--cgroup", "sh", "-c", script, "sh"]


def project(folder, files):
    """Writes a ConfigMap or Secret as kubelet does, so that an update is one swap of the ..data link."""
    version = folder / f"..{time.monotonic_ns()}"
    version.mkdir(parents=True)
    for name, content in files.items():
        (version / name).write_bytes(content)
        (version / name).chmod(0o440)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").replace(folder / "..data")


class Pod:
    """`objects` are the manifests of the ConfigMaps and Secrets that the pod's volumes name.

    `resolvers` has the address in resolv.conf for each dnsPolicy.
    """

    def __init__(self, world, spec, container, objects, resolvers=None, name="pod"):
        self.folder, self.spec, self.container = world.folder / name, spec, container
        self.resolver = (resolvers or {}).get(spec.get("dnsPolicy"))
        self.log = world.file(f"{name}/log", "")
        self.update_volumes(objects)
        for sysctl in spec["securityContext"].get("sysctls", []):
            with open("/proc/sys/" + sysctl["name"].replace(".", "/"), "w") as setting:
                setting.write(sysctl["value"])
        with self.log.open("w") as log:
            self.process = world.enter_context(self._start(["pinion", "serve"], stdout=log, stderr=log))
        world.callback(self.process.terminate)

    def update_volumes(self, objects):
        by_name = {(item["kind"], item["metadata"]["name"]): item.get("data") for item in objects}
        for volume in self.spec["volumes"]:
            folder = self.folder / volume["name"]
            folder.mkdir(exist_ok=True)
            if "configMap" in volume:
                files = by_name["ConfigMap", volume["configMap"]["name"]]
                project(folder, {name: text.encode() for name, text in files.items()})
            elif "secret" in volume:
                files = by_name["Secret", volume["secret"]["secretName"]]
                project(folder, {name: base64.b64decode(text) for name, text in files.items()})

    def run(self, *command):
        """Like kubectl exec. Returns the exit status and the output."""
        with self._start(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            output = process.communicate(timeout=30)[0]
        return process.returncode, output

    def port(self, name):
        return next(port["containerPort"] for port in self.container["ports"] if port["name"] == name)

    def passes(self, probe, address="127.0.0.1"):
        assert self.process.poll() is None, self.log.read_text()
        if request := self.container[probe].get("httpGet"):
            url = f"{request['scheme']}://{address}:{self.port(request['port'])}{request['path']}"
            return self.run("curl", "--fail", "--insecure", url)[0] == 0  # Kubelet checks no certificate.
        return self.run(*self.container[probe]["exec"]["command"])[0] == 0

    def wait_until_ready(self, address="127.0.0.1"):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            wait_until(lambda: probe not in self.container or self.passes(probe, address), timeout=30, interval=0.1)

    def _start(self, command, **options):
        steps = ["set -e", *(f"mount -t tmpfs scratch {path}" for path in ("/etc", "/run", "/var/lib"))]
        for mount in self.container["volumeMounts"]:
            flags = "bind,X-mount.mkdir" + (",ro" if mount.get("readOnly") else "")
            steps.append(shlex.join(["mount", "-o", flags, str(self.folder / mount["name"]), mount["mountPath"]]))
        if dns := self.spec.get("dnsConfig"):
            lines = [*(f"nameserver {server}" for server in dns["nameservers"]), "search " + " ".join(dns["searches"]),
                     *("options {name}:{value}".format(**option) for option in dns["options"])]
            steps.append(shlex.join(["printf", r"%s\n", *lines]) + " >/etc/resolv.conf")
        elif self.resolver:
            steps.append(f"echo nameserver {self.resolver} >/etc/resolv.conf")
        variables = {item["name"]: item["value"] for item in self.container.get("env", [])}
        user = (self.spec["securityContext"] | self.container["securityContext"])["runAsUser"]
        steps.append(f'exec unshare --map-user={user} --map-group={user} "$@"')
        program = BINARY if command[0] == "pinion" else command[0]
        return subprocess.Popen(["unshare", "--mount", "sh", "-c", "\n".join(steps), "sh", program, *command[1:]],
                                env=environment(self.folder, variables), **options)
