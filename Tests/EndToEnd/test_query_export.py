"""The query log as a CSV file."""

import csv
import io

import pytest


def rows(response):
    assert response.status == 200 and response.body.endswith(b"\r\n")
    return list(csv.DictReader(io.StringIO(response.body.decode("utf-8-sig"), newline=""), strict=True))


def test_it_is_a_filtered_attachment_without_formulas(world):
    proxy = world.proxy(blocking={"rules": ["ads.example", "@@||ok.ads.example^"]},
                        devices=[{"name": "Zoë's pad", "match": ["127.0.0.21"]}])
    assert proxy.blocks("-1.ads.example", source="127.0.0.21") and proxy.resolves("ok.ads.example")
    response = proxy.api("queries.csv")
    assert response.headers["content-disposition"].startswith("attachment") and "x-pinion-next" not in response.headers
    allowed, blocked = rows(response)
    assert (blocked["device"], blocked["name"], blocked["result"]) == ("Zoë's pad", "'-1.ads.example", "blocked")
    assert allowed["rule"] == "'@@||ok.ads.example^"
    assert rows(proxy.api("queries.csv?result=blocked")) == [blocked]
    assert rows(proxy.api("queries.csv?client=127.0.0.21")) == [blocked]


def test_a_long_log_comes_in_parts(world):
    proxy = world.proxy(blocking={"rules": ["ads.example"]}, query_log={"mode": "disk"})
    names = [f"{number}.ads.example" for number in range(5100)]
    assert all(proxy.blocks(name) for name in names)
    first = proxy.api("queries.csv")
    cursor = first.headers["x-pinion-next"]
    assert len(rows(first)) == 5000 and f"more-before-{cursor}.csv" in first.headers["content-disposition"]
    rest = proxy.api(f"queries.csv?before={cursor}")
    assert [row["name"] for row in rows(first) + rows(rest)] == names[::-1] and "x-pinion-next" not in rest.headers


@pytest.mark.parametrize("privacy, hidden, search", [
    ("hide_names", b"ads.example", "search=ads"), ("hide_clients", b"127.0.0.21", "client=127.0.0.21")])
def test_it_obeys_privacy_for_older_rows_too(world, privacy, hidden, search):
    proxy = world.proxy(blocking={"rules": ["ads.example"]}, query_log={"mode": "disk"})
    assert proxy.blocks("ads.example", source="127.0.0.21") and hidden in proxy.api("queries.csv").body
    proxy.reload(query_log={"privacy": privacy})
    response = proxy.api("queries.csv")
    assert len(rows(response)) == 1 and hidden not in response.body
    assert proxy.api(f"queries.csv?{search}").status == 400
