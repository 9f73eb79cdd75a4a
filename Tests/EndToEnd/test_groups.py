"""Clients with lists and rules of their own."""

import datetime

from harness import Client, new_port, wait_until

NAMES = ["ads.example", "games.example", "chat.example"]


def blocked(client, source):
    return [name.split(".")[0] for name in NAMES if client.blocks(name, source=source)]


def test_the_first_matching_group_replaces_only_the_keys_that_it_gives(world):
    ads, games = world.file("ads", "ads.example\n"), world.file("games", "games.example\n")
    proxy = world.proxy(blocking={"lists": [ads], "rules": ["chat.example"]}, groups=[
        {"name": "parent", "clients": ["127.0.0.9"], "lists": [], "rules": []},
        {"name": "kids", "clients": ["127.0.0.8/30"], "lists": [ads, games]},
        {"name": "guests", "clients": ["127.0.1.0/24"], "allowlists": [ads]}])
    for _ in ("from the upstream", "from the cache"):
        assert [blocked(proxy, source) for source in ("127.0.0.9", "127.0.0.10", "127.0.1.1", "127.0.0.1")] == [
            [], ["ads", "games", "chat"], ["chat"], ["ads", "chat"]]
    assert len(list(proxy.state_dir.glob("lists/*.index"))) == 2


def test_a_mac_address_matches_each_address_that_the_device_takes(world, network):
    network("link add lan type veth peer name other", "link set lan up", "link set other up",
            "address add 10.9.0.2/32 dev lo", "address add 10.9.0.3/32 dev lo", "address add fd09::2/128 dev lo nodad",
            "neighbour add 10.9.0.2 lladdr aa:bb:cc:00:00:01 dev lan",
            "neighbour add 10.9.0.3 lladdr aa:bb:cc:00:00:02 dev lan")
    port = new_port()
    proxy = world.proxy(listen=[f"127.0.0.1:{port}", f"[::1]:{port}"],
                        groups=[{"name": "tablet", "clients": ["AA-BB-CC-00-00-01"], "rules": ["games.example"]}])
    assert (blocked(proxy, "10.9.0.2"), blocked(proxy, "10.9.0.3")) == (["games"], [])
    assert blocked(Client("::1", port), "fd09::2") == []
    network("neighbour add fd09::2 lladdr aa:bb:cc:00:00:01 dev lan",
            "neighbour replace 10.9.0.2 lladdr aa:bb:cc:00:00:03 dev lan")
    wait_until(lambda: blocked(Client("::1", port), "fd09::2") == ["games"] and not blocked(proxy, "10.9.0.2"))
    assert "group tablet" in proxy.run("explain", "games.example", "--client", "fd09::2").stdout


def test_a_schedule_runs_past_midnight_in_local_time(world):
    now = datetime.datetime.now(datetime.timezone.utc)
    # A time zone in which it is now between one and two at night.
    east = (1 - now.hour + 12) % 24 - 12
    today = now + datetime.timedelta(hours=east)
    yesterday = today - datetime.timedelta(days=1)
    schedules = [f"{yesterday:%a} 22:00-04:00", f"{today:%a} 22:00-04:00", f"{today:%a} 04:00-22:00"]
    proxy = world.proxy(env={"TZ": f"HOME{-east:+}"}, blocking={"rules": ["ads.example"]}, groups=[
        {"name": f"g{number}", "clients": [f"127.0.1.{number}"], "rules": ["games.example"], "schedule": schedule}
        for number, schedule in enumerate(schedules, 1)])
    assert [blocked(proxy, f"127.0.1.{number}") for number in (1, 2, 3)] == [["games"], ["ads"], ["ads"]]
