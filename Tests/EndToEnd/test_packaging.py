"""`make install`, the Debian package and the systemd units, in scratch folders."""

import re
import subprocess

import pytest
import yaml

from harness import BINARY, REPOSITORY


def run(*command):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments):
    return run("env", "-u", "MAKEFLAGS", "make", "-C", REPOSITORY, f"PINION={BINARY}", *arguments)


def files(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def test_installing_again_keeps_the_configuration_and_uninstalling_leaves_only_that(tmp_path):
    make("install", f"DESTDIR={tmp_path}")
    expected = ["bin/pinion", "bin/pinion-lan", "share/man/man8/pinion.8", "share/bash-completion/completions/pinion",
                "share/zsh/site-functions/_pinion", "share/fish/vendor_completions.d/pinion.fish",
                "share/pinion/pinion.schema.json", "share/doc/pinion/configuration.md", "lib/sysusers.d/pinion.conf"]
    assert set(expected) <= files(tmp_path / "usr/local")
    assert "ExecStart=/usr/local/bin/pinion" in (tmp_path / "usr/local/lib/systemd/system/pinion.service").read_text()

    (config := tmp_path / "etc/pinion/pinion.yaml").write_text("threads: 2\n")
    make("install", f"DESTDIR={tmp_path}")
    make("uninstall", f"DESTDIR={tmp_path}")
    assert files(tmp_path) == {"etc/pinion/pinion.yaml"} and config.read_text() == "threads: 2\n"


def test_a_private_prefix_stays_out_of_etc(tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/home/a user/.local")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert run(tmp_path / "home/a user/.local/bin/pinion", "--version").startswith("pinion ")


def test_the_service_is_confined():
    unit = REPOSITORY / "Packaging/systemd/pinion.service"
    report = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"exposure level for pinion.service: ([0-9.]+)", report)[1]) <= 2.0


def test_the_compose_file_configures_the_image(world):
    service = yaml.safe_load((REPOSITORY / "Packaging/container/compose.yaml").read_text())["services"]["pinion"]
    result = world.run("check", "--config", REPOSITORY / "Packaging/container/pinion.yaml", env=service["environment"])
    settings = yaml.safe_load(result.stdout)
    listening = {address.replace("0.0.0.0", "") for address in [*settings["listen"], settings["admin"]["listen"]]}
    assert {re.search(r"(:\d+)/", port)[1] for port in service["ports"]} == listening
    assert service["volumes"] == [f"state:{settings['state_dir']}"]


@pytest.mark.skipif(BINARY.with_name("ossl-modules").exists(), reason="a package needs this machine's own libraries")
@pytest.mark.skipif("libswiftCore" in run("readelf", "--dynamic", BINARY),
                    reason="only a release binary runs without Swift")
def test_the_package_is_sound_and_its_removal_restores_the_resolver(network, world):
    make("deb", f"DEB_FOLDER={world.folder}")
    [package] = world.folder.glob("*.deb")
    run("lintian", "--allow-root", "--fail-on", "error", package)

    root = world.folder / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/pinion/pinion.yaml\n"
    assert "libcurl4" in (root / "DEBIAN/control").read_text()

    resolv_conf = world.file("root/etc/resolv.conf", "nameserver 192.168.1.1\n")
    assert world.proxy(listen=["127.0.0.1:53"]).run("system", "use", "--root", root).returncode == 0
    script = ["env", f"DPKG_ROOT={root}", root / "DEBIAN/prerm"]
    run(*script, "upgrade", "9.9")
    assert "127.0.0.1" in resolv_conf.read_text()
    run(*script, "remove")
    assert resolv_conf.read_text() == "nameserver 192.168.1.1\n"
