"""Times `pinion import` on a large Pi-hole: 5,000 rules, 100 lists, 100 clients and two million gravity rows.

Run it with PYTHONPATH=Tests/EndToEnd, and with PINION naming the binary.
"""

import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from import_support import ALLOW, DENY, DENY_REGEX, fill, tables

GROUPS = 10
RUNS = 5


def rule(number: int) -> dict[str, object]:
    if number % 10 == 0:
        return {"type": DENY_REGEX, "domain": rf"^ad[0-9]+\.site{number}\."}
    return {"type": ALLOW if number % 10 < 3 else DENY, "domain": f"name{number}.example"}


def write_pihole(folder: Path) -> None:
    content = tables(
        [f"Group {number}" for number in range(GROUPS)],
        adlist=[({"address": f"https://lists.example/{n}.txt", "type": 0}, [n % GROUPS]) for n in range(100)],
        domainlist=[(rule(n), [n // 10 % GROUPS]) for n in range(5000)],
        client=[({"ip": f"10.0.0.{n + 1}", "comment": f"Device {n}"}, [n % GROUPS, n // GROUPS]) for n in range(100)])
    database = fill(sqlite3.connect(folder / "gravity.db"), content)
    database.execute("CREATE TABLE gravity (domain, adlist_id)")
    database.executemany("INSERT INTO gravity VALUES (?, ?)", ((f"ad{n}.example", n % 100) for n in range(2_000_000)))
    database.commit()
    database.close()
    (folder / "pihole.toml").write_text('[dns]\nupstreams = ["9.9.9.9"]\n')


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_pihole(Path(folder))
        times = []
        for _ in range(RUNS):
            started, before = time.monotonic(), os.times().children_user
            result = subprocess.run([os.environ["PINION"], "import", folder], capture_output=True, check=True)
            times.append((time.monotonic() - started, os.times().children_user - before))
    elapsed, used = map(statistics.median, zip(*times))
    print(f"Median of {RUNS}: {elapsed:.2f} s, {used:.2f} s in user code, {len(result.stdout.splitlines())} lines")


if __name__ == "__main__":
    main()
