"""Measures a large household: 200 devices in 20 groups, with every service and safe search on."""

import json
import tempfile
from pathlib import Path
from typing import Any

from harness import World, isolate
from paired import compare_hits, load
from servers import FOR_PROXY, on_processors
from workloads import invented_names

DEVICES, GROUPS = 200, 20


def household(services: list[str]) -> dict[str, Any]:
    """Every other group is additive, with a schedule. The load comes from a device that is in two."""
    names = [f"Device {number}" for number in range(DEVICES)]
    devices = [{"name": name, "match": [f"127.0.0.{number + 1}", f"02:00:00:00:00:{number:02x}", f"device:d{number}"]}
               for number, name in enumerate(names)]
    groups = [{"name": f"group{number}", "clients": names[number // 2::GROUPS // 2], "services": services,
               "safe_search": True} | ({"additive": True, "schedule": "daily"} if number % 2 else {})
              for number in range(GROUPS)]
    return {"devices": devices, "groups": groups}


def measure(world: World) -> None:
    services = [service["name"] for service in json.loads(world.run("services", "--json").stdout)["services"]]
    lists = {"lists": [world.file("list", "\n".join(invented_names(1_000_000)))]}
    wrapper = on_processors(FOR_PROXY, [])
    plain = world.proxy(wrapper=wrapper, blocking=lists)
    family = world.proxy(wrapper=wrapper, blocking=lists | {"services": services, "safe_search": True},
                         **household(services))
    assert family.blocks("tiktok.com")
    compare_hits(world, {"plain": plain, "household": family})
    for number in range(DEVICES):
        family.ask("shop.example", source=f"127.0.0.{number + 1}")
    load(family, world.file("rare", "".join(f"rare{number}.example A\n" for number in range(60_000))), "-n", 1)
    print(f"peak memory, with a million names and a full cache: {family.memory('VmHWM') / 1e6:.1f} MB")


def main() -> None:
    isolate()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, World(Path(folder)) as world:
        measure(world)


if __name__ == "__main__":
    main()
