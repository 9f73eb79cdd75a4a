"""The manual, the JSON Schema, the man page and the completions, held to the program."""

import base64
import json
import re
import subprocess
import textwrap

import jsonschema
import pytest
import yaml
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness import BINARY, REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
FILES = [REPOSITORY / "Packaging/pinion.yaml", REPOSITORY / "Packaging/container/pinion.yaml"]


def examples():
    """Each block fenced as `yaml` is a configuration. Other YAML is fenced as `yml`."""
    for page in PAGES:
        text = page.read_text()
        for block in re.finditer(r"^ *```yaml\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(textwrap.dedent(block[1]), id=f"{page.name}:{line}")
    for path in FILES:
        yield pytest.param(path.read_text(), id=str(path.relative_to(REPOSITORY)))
    yield pytest.param(re.sub(r"(?m)^( *)#(?=\S|  )", r"\1", FILES[0].read_text()), id="packaged-examples")


def stand_in(world, key, value):
    """A real file for a value that names one, else None."""
    if key in ("lists", "allowlists", "source") and "://" not in value and re.search("[./]", value):
        return world.file(f"lists/{value.replace('/', '_')}", "a.example\n")
    if key == "ct_logs":
        keys = [issuer.key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
                for issuer in (world.root, world.leaf)]
        logs = [{"key": base64.b64encode(key).decode(), "state": {"usable": {}}} for key in keys]
        return world.file("logs.json", json.dumps({"operators": [{"name": "a", "logs": logs}]}))
    makers = {"ca_file": lambda: world.root.file, "client_ca_file": lambda: world.root.file,
              "certificate": lambda: world.leaf.chain_file, "key": lambda: world.leaf.key_file,
              "pkcs12": lambda: world.leaf.pkcs12_file("pw"), "password_file": lambda: world.file("pw", "pw"),
              "secret_file": lambda: world.file("secret", "s" * 32),
              "proxy_password_file": lambda: world.file("pw", "pw")}
    if key == "password_credential":
        world.file(f"credentials/{value}", "pw")
    return makers[key]() if key in makers else None


def scalars(node, key=None):
    if isinstance(node, yaml.ScalarNode):
        yield key, node
    elif node:
        for item in node.value:
            yield from scalars(item[1], item[0].value) if isinstance(item, tuple) else scalars(item, key)


def with_real_files(world, text):
    for key, node in reversed(list(scalars(yaml.compose(text)))):
        if path := stand_in(world, key, node.value):
            text = text[:node.start_mark.index] + str(path) + text[node.end_mark.index:]
    return text


@pytest.fixture(scope="module")
def schema():
    document = json.loads(subprocess.check_output([BINARY, "generate", "schema"]))
    jsonschema.Draft7Validator.check_schema(document)
    return jsonschema.Draft7Validator(document)


def as_editors_read(text):
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


@pytest.mark.parametrize("text", examples())
def test_every_example_passes_check_and_the_schema(world, schema, text):
    config = world.file("example.yaml", with_real_files(world, text))
    result = world.run("check", "--json", "--config", config,
                       env={"CREDENTIALS_DIRECTORY": world.folder / "credentials"})
    assert result.returncode == 0, result.stderr
    schema.validate(as_editors_read(text))
    schema.validate(json.loads(result.stdout)["settings"])


@pytest.mark.parametrize("text, is_valid", [
    ("listen: 127.0.0.1:5300", True), ("cache:\nadmin: {listen: ''}", True), ("cache: {size: 0, max_ttl: 1.5}", True),
    ("upstreams: {url: quad9, ocsp: off, min_tls_version: 1.3, pins_expire: 2027-01-01}", True),
    ("blocking: {lists: , allowlists: {source: builtin}}", True),
    ("cache: {max_tll: 1h}", False), ("cache: {size: big}", False), ("timeout: soon", False), ("threads: 0", False),
    ("strategy: random", False), ("upstreams: [{name: a}]", False), ("upstreams: [{url: quad9, pin: a}]", False),
    ("cache: [1]", False), ("cache: {persist: maybe}", False), ("encrypted: {name: a.example}", False),
])
def test_the_schema_agrees_with_the_parser(world, schema, text, is_valid):
    assert schema.is_valid(as_editors_read(text)) == is_valid
    assert world.run("check", "--config", world.file("a.yaml", text)).returncode == (0 if is_valid else 2)


def key_paths(part, path=()):
    """The path of each key, which starts afresh inside the items of a list."""
    for name, child in part.get("properties", {}).items():
        if "properties" not in child:
            yield (*path, name)
        yield from key_paths(child, (*path, name) if name != "client_identity" else ())
    for alternative in part.get("anyOf", []):
        yield from key_paths(alternative)


def test_the_manual_describes_every_key(schema):
    manual = (REPOSITORY / "docs/configuration.md").read_text()
    keys = {".".join(path) for path in key_paths(schema.schema)}
    assert {"cache.size", "leaf_pins", "pkcs12"} <= keys
    assert [key for key in sorted(keys) if f"`{key}`" not in manual] == []


def test_the_manual_describes_every_metric(world):
    manual = (REPOSITORY / "docs/monitoring.md").read_text()
    names = re.findall(r"(?m)^# TYPE (\w+)", world.proxy().http("/metrics").text)
    assert "pinion_queries_total" in names and [name for name in names if f"`{name}`" not in manual] == []


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in {*PAGES, *REPOSITORY.glob("*.md")}:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_man_page_is_clean_and_covers_every_command(world):
    page = world.file("pinion.8", world.run("generate", "man").stdout)
    lint = subprocess.run(["mandoc", "-T", "lint", "-W", "warning", page], capture_output=True, text=True)
    assert (lint.returncode, lint.stdout) == (0, "")
    text = re.sub(".\b", "", subprocess.check_output(["mandoc", "-T", "ascii", page], text=True))
    commands = re.findall(r"(?m)^  ([a-z]+)  ", world.run("--help").stdout)
    assert len(commands) > 5 and [name for name in commands if f"pinion {name} " not in text] == []
    assert "--dry-run" in text and "PINION_CACHE_SIZE" in text


SHELLS = {
    "bash": ["bash", "-c", '. "$0"; read -ra COMP_WORDS <<< "$1|"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1));'
             'COMP_WORDS[-1]=${COMP_WORDS[-1]%|}; _pinion; echo "${COMPREPLY[*]}"'],
    "fish": ["fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]"],
    # zsh completes only on a terminal, so it gets one, and prints the line once Tab has been pressed.
    "zsh": ["zsh", "-f", "-c", r'''zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell "fpath=(${0:h} \$fpath); autoload compinit; compinit -u -D; pinion() { echo ran \$@ e''nd }"
        zpty -w shell "$1"$'\t'; zpty -r shell output '*ran * end*'; echo ${${output##*ran }% end*}'''],
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("typed, completed", [
    ("pinion rel", "reload"), ("pinion system rest", "restore"), ("pinion system use --dr", "--dry-run"),
    ("pinion check --config hom", "home.yaml"), ("pinion query a.example AAA", "AAAA"),
])
def test_completions_work_in_their_shells(world, shell, typed, completed):
    world.file("home.yaml", "")
    script = world.file("completions/_pinion", world.run("generate", shell).stdout)
    environment = {"PATH": f"{BINARY.parent}:/usr/bin:/bin", "HOME": str(world.folder), "TERM": "dumb"}
    output = subprocess.check_output([*SHELLS[shell], script, typed], text=True, cwd=world.folder, env=environment,
                                     timeout=30)
    assert completed in output.split()
