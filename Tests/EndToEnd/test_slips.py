"""What is accepted, but is probably not what was meant, draws a warning."""

import pytest


@pytest.mark.parametrize("words, warning", [
    ("block youtube", "end in .youtube"), ("allow com", "lifts every block"), ("block 1.2.3.4", "blocking.addresses"),
    ("allow http://1.2.3.4/", "is an address"), ("block nas.example", "local record"), ("block shop.example", None),
])
def test_a_manual_rule(world, words, warning):
    result = world.proxy(records=["nas.example A 10.0.0.5"]).run(*words.split())
    assert result.returncode == 0 and (warning in result.stderr if warning else result.stderr == "")


@pytest.mark.parametrize(
    "earlier, group, warning",
    [
        ({"clients": ["10.0.0.0/24"]}, {"clients": ["10.0.0.7", "10.0.0.16/28"]}, '"first" comes first'),
        ({"clients": ["10.0.0.0/24"]}, {"clients": ["10.0.0.7"], "schedule": "21:00-07:00"}, '"first" comes first'),
        (
            {"clients": ["10.0.0.7"], "schedule": "20:00-08:00"},
            {"clients": ["10.0.0.7"], "schedule": "sun 21:00-07:00"},
            "comes first",
        ),
        (
            {"clients": ["10.0.0.7"], "schedule": "20:00-06:00"},
            {"clients": ["10.0.0.7"], "schedule": "sun 21:00-07:00"},
            None,
        ),
        ({"clients": ["10.0.0.7"], "schedule": "21:00-07:00"}, {"clients": ["10.0.0.7"]}, None),
        ({"clients": ["10.0.0.0/24"]}, {"clients": ["10.0.0.7", "10.0.1.7"]}, None),
        ({"clients": ["10.0.0.7"]}, {"clients": ["10.0.0.0/24"]}, None),
        ({"clients": ["10.0.0.7"]}, {"clients": ["device:tablet"]}, "only over DoT or DoH"),
        ({"clients": ["10.0.0.7"]}, {"clients": ["45.0.0.7"]}, "not in allow_clients"),
    ],
)
def test_a_group_that_can_never_match(world, earlier, group, warning):
    result = world.proxy(start=False, groups=[earlier | {"name": "first"}, group | {"name": "second"}]).run("check")
    output = result.stdout + result.stderr
    assert (
        result.returncode == 0 and ('"second" can never match' in output) == bool(warning) and (warning or "") in output
    )


def test_a_rule_that_can_be_read_in_two_ways(world):
    result = world.proxy(start=False, blocking={"rules": ["shop."]}).run("check")
    assert result.returncode == 0 and '"||shop^"' in result.stdout + result.stderr


@pytest.mark.parametrize(
    "entry",
    [
        {"source": "reader:SECRET@lists.example/a.txt", "enabled": False},
        {"source": "https://reader:SECRET/x@lists.example/a.txt", "enabled": False},
        {"https://reader:SECRET@lists.example": None},
    ],
)
def test_a_mistyped_list_does_not_show_its_password(world, entry):
    result = world.proxy(start=False, blocking={"lists": [entry]}).run("check")
    assert result.returncode == 2 and "secret" not in (result.stdout + result.stderr).lower()


@pytest.mark.parametrize("login", ["reader:12/SECRET", "SECRET/x", "john.doe:12/SECRET"])
def test_a_login_that_passes_for_a_host_and_a_path_is_not_shown(world, login):
    result = world.proxy(start=False, blocking={"lists": [f"https://{login}@lists.example/a.txt"]}).run("check")
    assert result.returncode == 0 and "secret" not in (result.stdout + result.stderr).lower()
