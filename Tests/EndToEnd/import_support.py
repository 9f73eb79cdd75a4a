"""Pi-hole's databases and archives, for tests and for Benchmarks/pihole_import.py."""

import io
import json
import sqlite3
import tarfile
import zipfile
from collections.abc import Iterable
from random import Random
from typing import Any

Tables = dict[str, list[dict[str, Any]]]
COLUMNS = {
    "group": "id, enabled, name", "adlist": "id, address, enabled, type", "domainlist": "id, type, domain, enabled",
    "client": "id, ip, comment", "adlist_by_group": "adlist_id, group_id",
    "domainlist_by_group": "domainlist_id, group_id", "client_by_group": "client_id, group_id",
}
ALLOW, DENY, ALLOW_REGEX, DENY_REGEX = range(4)


def tables(groups: Iterable[str], **entries: Iterable[tuple[dict[str, Any], list[int]]]) -> Tables:
    """Each entry of adlist, domainlist or client is its columns, and the numbers of its groups."""
    result: Tables = {name: [] for name in COLUMNS}
    result["group"] = [{"id": number, "enabled": 1, "name": name} for number, name in enumerate(groups)]
    for name, rows in entries.items():
        for number, (row, owners) in enumerate(rows, 1):
            result[name].append({"id": number, "enabled": 1, **row})
            result[f"{name}_by_group"] += [{f"{name}_id": number, "group_id": owner} for owner in owners]
    return result


def fill(database: sqlite3.Connection, content: Tables) -> sqlite3.Connection:
    for name, columns in COLUMNS.items():
        keys = columns.split(", ")
        database.execute(f'CREATE TABLE "{name}" ({columns})')
        database.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(keys))})',
                             [[row.get(key) for key in keys] for row in content[name]])
    database.commit()
    return database


def gravity(content: Tables, script: str = "") -> bytes:
    database = fill(sqlite3.connect(":memory:"), content)
    database.executescript(script)
    return database.serialize()


def version5_export(content: Tables) -> dict[str, bytes]:
    files = {name: rows for name, rows in content.items() if name != "domainlist"}
    for kind, name in enumerate(["whitelist.exact", "blacklist.exact", "whitelist.regex", "blacklist.regex"]):
        files[name] = [row for row in content["domainlist"] if row["type"] == kind]
    return {f"{name}.json": json.dumps(rows).encode() for name, rows in files.items()}


def zipped(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return packed.getvalue()


def tarred(files: dict[str, bytes], layout: int = tarfile.USTAR_FORMAT) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", format=layout, compresslevel=1) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def household(world: Any, padding: int = 0, device: str = "Tablet") -> bytes:
    """A Teleporter archive whose lists and router are local servers. The padding does not compress."""
    lists = world.file_server({f"/{name}": f"{name}.example\n" for name in ("ads", "games")})
    content = tables(
        ["Default", "Children"],
        adlist=[({"address": lists.url("/ads")}, [0]), ({"address": lists.url("/games")}, [1])],
        domainlist=[({"type": DENY, "domain": "exact.example"}, [0]),
                    ({"type": ALLOW, "domain": "a.tree.example"}, [0]),
                    ({"type": DENY_REGEX, "domain": r"(\.|^)tree\.example$"}, [0])],
        client=[({"ip": "127.0.0.20", "comment": device}, [0, 1])])
    settings = f"""
[dns]
upstreams = ["9.9.9.10", "127.0.0.1#5335"]
hosts = ["10.1.0.4 cellar.example"]
cnameRecords = ["photos.example,cellar.example"]
revServers = ["true,10.1.0.0/24,127.0.0.1#{world.upstream("udp").port},house.example"]
dnssec = true
[dhcp]
active = true
"""
    return zipped({"etc/pihole/pihole.toml": settings.encode(),
                   "etc/pihole/gravity.db": gravity(content), "etc/pihole/pihole-FTL.db": Random(1).randbytes(padding)})
