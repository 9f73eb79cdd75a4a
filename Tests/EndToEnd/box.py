"""A small Debian machine on the test's bridge, with its own network, processes, /etc and /var."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import BINARY, REPOSITORY, Client, ip, wait_until
from harness.proxy import environment

USERS = {"root": 0, "pinion": 901, "redis": 902}
# Each folder of a box's disk, and where the box sees it.
MOUNTS = {"etc": "/etc", "lib": "/var/lib", "log": "/var/log", "bin": "/usr/local/bin"}
# It starts each service with the command and the user of its unit.
SYSTEMCTL = r"""
[ "$1" = start ] || { [ -e /run/$2.job ] && kill $(cat /run/$2.job) && flock /run/$2.lock true; rm -f /run/$2.job; }
[ "$1" != stop ] || exit 0
as() { echo setpriv --reuid $1 --regid $1 --clear-groups; }
case $2 in
  pinion) command="$(as pinion) --inh-caps +net_bind_service --ambient-caps +net_bind_service pinion serve" ;;
  redis-server) install -d -o redis /run/redis /var/lib/redis /var/log/redis
    command="$(as redis) redis-server /etc/redis/redis.conf --daemonize no" ;;
  keepalived) command="keepalived --dont-fork --log-console" ;;
esac
touch /etc/enabled/$2
flock --no-fork /run/$2.lock $command </dev/null >>/var/log/$2.log 2>&1 &
echo $! >/run/$2.job
[ $2 != pinion ] || timeout 30 sh -c 'until pinion health >/dev/null 2>&1; do sleep 0.1; done'
"""


def packaged(path):
    """A file of a Debian package that is unpacked in .build/tools, or else installed."""
    unpacked = REPOSITORY / ".build/tools" / path
    return unpacked if unpacked.exists() else Path("/") / path


class Box(Client):
    """It has pinion's package. `apt install` does nothing, because the other programs are on the PATH."""

    def __init__(self, world, name, address):
        super().__init__(address, 53)
        self.name, self.disk, self.power = name, world.folder / name, None
        for folder in ("etc/enabled", "etc/keepalived", "etc/cron.daily", "lib/pinion", "log"):
            (self.disk / folder).mkdir(parents=True)
        os.chown(self.disk / "lib/pinion", USERS["pinion"], USERS["pinion"])
        self.add("/etc/passwd", "".join(f"{user}:x:{n}:{n}::/:/bin/sh\n" for user, n in USERS.items()))
        self.add("/etc/group", "".join(f"{user}:x:{n}:\n" for user, n in USERS.items()))
        self.add("/etc/redis/redis.conf", packaged("etc/redis/redis.conf").read_text())
        self.add("/etc/pinion/pinion.yaml", (REPOSITORY / "Packaging/pinion.yaml").read_text())
        for command, script in {"sudo": 'exec "$@"', "apt": "", "systemctl": SYSTEMCTL}.items():
            self.add_command(command, script)
        shutil.copy(BINARY, self.file("/usr/local/bin/pinion"))
        shutil.copy(REPOSITORY / "Packaging/pinion-lan", self.file("/usr/local/bin/pinion-lan"))
        world.callback(self.switch_off)

    def file(self, path):
        return next(self.disk / name / Path(path).relative_to(place) for name, place in MOUNTS.items()
                    if Path(path).is_relative_to(place))

    def add(self, path, text):
        """Adds to the end of a file, or makes it."""
        self.file(path).parent.mkdir(exist_ok=True)
        with self.file(path).open("a") as file:
            file.write(text)

    def add_command(self, name, script):
        self.add(f"/usr/local/bin/{name}", f"#!/bin/sh\n{script}\n")
        self.file(f"/usr/local/bin/{name}").chmod(0o755)

    def switch_on(self):
        mounts = [f"mount --bind {self.disk / name} {place}" for name, place in MOUNTS.items()]
        # The shell stays as the first process, and so collects the services that end.
        boot = [*mounts, "mount -t tmpfs -o mode=755 run /run", "ip link set lo up", "echo on", "sleep infinity"]
        self.power = subprocess.Popen(["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "bash", "-ec",
                                       "\n".join([*boot, "exit"])], stdout=subprocess.PIPE)
        assert self.power.stdout.readline() == b"on\n"
        self.init = Path(f"/proc/{self.power.pid}/task/{self.power.pid}/children").read_text().strip()
        mac = f"02:00:00:00:01:{int(self.host.split('.')[-1]):02x}"
        ip(f"link add {self.name} type veth peer name eth0 address {mac} netns {self.init}",
           f"link set {self.name} master home up")
        self.run(f"ip address add {self.host}/24 dev eth0; ip link set eth0 up")
        self.run("for unit in $(ls -r /etc/enabled); do systemctl start $unit; done")

    def switch_off(self):
        """Like a power cut: nothing gets to say goodbye."""
        if self.power:
            ip(f"link set {self.name} nomaster")
            with self.power:
                self.power.kill()
                ip(f"link delete {self.name}")
            wait_until(lambda: not Path(f"/proc/{self.init}/ns/net").exists())
            self.power = None

    def run(self, script):
        """Runs a script as root, and returns its output."""
        command = ["nsenter", "--target", self.init, "--net", "--mount", "--pid",
                   "bash", "-eo", "pipefail", "-c", script]
        variables = environment(Path("/run"), {"PATH": "/usr/local/bin:" + os.environ["PATH"]})
        result = subprocess.run(command, capture_output=True, text=True, env=variables, timeout=90)
        assert result.returncode == 0, result.stdout + result.stderr + self.logs
        return result.stdout

    def has(self, address):
        return f" {address}/" in self.run("ip -brief address")

    @property
    def logs(self):
        return "".join(f"\n{path.name}:\n{path.read_text()[-2000:]}" for path in self.disk.glob("log/*.log"))
