"""What `make` checks before it builds, and what it does on a system without Chromium."""

import os
import subprocess
import sys

import pytest

from harness import BINARY, REPOSITORY


def make(*arguments, **variables):
    environment = {"PATH": os.environ["PATH"]} | variables
    return subprocess.run(["make", "-C", REPOSITORY, *arguments], env=environment, capture_output=True, text=True)


def build_with(world, swift="6.3", libcurl="7.87.0", openssl="3.0.0"):
    """Runs `make release` with stand-ins for Swift and the headers, and with every package installed."""
    programs = {"swift": f'[ "$1" = build ] && echo compiling || echo "Swift version {swift} (swift-RELEASE)"',
                "dpkg-query": "echo installed"}
    for name, script in programs.items():
        world.file(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    world.file("include/curl/curlver.h", f'#define LIBCURL_VERSION "{libcurl}"\n' if libcurl else "")
    world.file("include/openssl/opensslv.h", f'#define OPENSSL_VERSION_TEXT "OpenSSL {openssl} 7 Sep 2021"\n')
    return make("release", PATH=f"{world.folder}/bin:{os.environ['PATH']}", CPATH=world.folder / "include")


@pytest.mark.parametrize("versions", [{}, {"swift": "6.10-dev", "libcurl": "8.5.0-DEV", "openssl": "3.5.1"}])
def test_the_oldest_versions_and_later_ones_are_built_with(world, versions):
    result = build_with(world, **versions)
    assert result.returncode == 0 and "compiling" in result.stdout, result.stderr


@pytest.mark.parametrize("versions, cause", [
    ({"swift": "6.2.4"}, "needs Swift 6.3 or later, and this system has 6.2.4"),
    ({"swift": ""}, "needs Swift 6.3 or later, and none was found"),
    ({"libcurl": "7.81.0"}, "needs libcurl 7.87 or later, and this system has 7.81.0"),
    ({"libcurl": "7.9.8"}, "needs libcurl 7.87 or later, and this system has 7.9.8"),
    ({"libcurl": ""}, "needs libcurl 7.87 or later, and none was found"),
    ({"openssl": "1.1.1w"}, "needs OpenSSL 3.0 or later, and this system has 1.1.1"),
])
def test_an_old_version_stops_the_build_and_is_named(world, versions, cause):
    result = build_with(world, **versions)
    assert result.returncode != 0 and "compiling" not in result.stdout
    assert cause in result.stderr and "Debian 12 and 13, and Ubuntu 24.04" in result.stderr


@pytest.mark.parametrize("distribution, is_installed", [("debian", True), ("ubuntu", False)])
def test_chromium_is_installed_only_on_debian(distribution, is_installed):
    commands = make("--dry-run", "test", f"DISTRIBUTION={distribution}").stdout
    assert "pytest" in commands and ("chromium" in commands) == is_installed


@pytest.mark.parametrize("distribution, outcome, summary", [
    ("ubuntu", pytest.ExitCode.NO_TESTS_COLLECTED, "the dashboard is not tested"),
    ("debian", pytest.ExitCode.INTERRUPTED, "1 error"),
])
def test_without_a_browser_the_dashboard_is_skipped_aloud_but_never_on_debian(distribution, outcome, summary):
    program = f"""if True:
        import platform, sys, pytest
        platform.freedesktop_os_release = lambda: {{"ID": "{distribution}"}}
        sys.modules["selenium"] = None
        sys.exit(pytest.main(["-q", "-ra", "--collect-only", "Tests/EndToEnd/test_dashboard.py"]))"""
    result = subprocess.run([sys.executable, "-c", program], cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == outcome and summary in result.stdout, result.stdout


@pytest.mark.skipif("debug" in BINARY.parts, reason="a debug build loads Swift's libraries, and does not hold them")
def test_swifts_regular_expressions_are_not_linked_in():
    """One call such as `text.contains("word")` brings in over a megabyte, which is resident memory too."""
    assert b"_RegexParser" not in BINARY.read_bytes()
