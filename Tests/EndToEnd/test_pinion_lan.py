"""The script that opens an installed pinion to its network, with a stand-in for systemctl."""

import subprocess

import pytest
import yaml

from harness import BINARY, REPOSITORY

PACKAGED = (REPOSITORY / "Packaging/pinion.yaml").read_text()


def run_script(world, text, restart_status=0):
    """Returns its result and the configuration afterwards. Only `pinion check` is real; other calls are printed."""
    config = world.file("etc/pinion.yaml", text)
    world.file("bin/systemctl", f'#!/bin/sh\necho "ran $*"\nexit {restart_status}\n').chmod(0o755)
    world.file("bin/pinion", f'#!/bin/sh\n[ "$1" = check ] && exec "{BINARY}" "$@"\necho "ran $*"\n').chmod(0o755)
    result = subprocess.run([REPOSITORY / "Packaging/pinion-lan"], capture_output=True, text=True, timeout=60,
                            env={"PATH": f"{world.folder}/bin:/usr/bin:/bin", "PINION_CONFIG": str(config)})
    assert list(config.parent.iterdir()) == [config]
    return result, config.read_bytes().decode()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_it_opens_both_listeners_and_then_shows_the_code(world, line_end):
    result, text = run_script(world, PACKAGED.replace("\n", line_end))
    assert result.returncode == 0, result.stderr
    assert result.stdout.index("ran restart pinion") < result.stdout.index("ran login")
    opened = {"listen": ["0.0.0.0:53", "[::]:53"], "admin": {"listen": "0.0.0.0:9153"}}
    assert yaml.safe_load(text) == yaml.safe_load(PACKAGED) | opened

    again, same = run_script(world, text)
    assert "ran login" in again.stdout and same == text


@pytest.mark.parametrize("text", ["threads: 2\n", PACKAGED + "admin: {editing: false}\n", PACKAGED + "listen: ::1\n"],
                         ids=["rewritten", "own-admin", "own-listen"])
def test_a_file_with_other_ideas_is_left_alone(world, text):
    result, after = run_script(world, text)
    assert result.returncode == 1 and "by hand" in result.stderr and result.stdout == "" and after == text


def test_a_service_that_does_not_start_gets_its_file_back(world):
    result, after = run_script(world, PACKAGED, restart_status=1)
    assert result.returncode == 1 and "port 53" in result.stderr and after == PACKAGED
    assert result.stdout == "ran restart pinion\n" * 2
