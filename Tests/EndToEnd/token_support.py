"""A PKCS#11 token: SoftHSM behind a driver that a test scripts."""

import subprocess
from pathlib import Path

from harness import BINARY, REPOSITORY, World

PIN = "pin-7301"


def provider_folder():
    """OpenSSL's modules: those of a relinked binary, this machine's, or those that Scripts/unpack-backport got."""
    relinked = BINARY.with_name("ossl-modules")
    folders = [relinked] if relinked.exists() else [
        *Path("/usr/lib").glob("*/ossl-modules"), *REPOSITORY.glob(".build/tools/usr/lib/*/ossl-modules")]
    return next((folder for folder in folders if (folder / "pkcs11.so").exists()), None)


class Token:
    def __init__(self, world: World) -> None:
        self.world, self.folder = world, world.folder / "token"
        (self.folder / "store").mkdir(parents=True)
        self.env = {"SOFTHSM2_CONF": world.file("softhsm2.conf", f"directories.tokendir = {self.folder}/store\n"),
                    "PKCS11_PROVIDER_MODULE": world.library("scripted_token.c"), "TOKEN_SCRIPT": self.folder,
                    "OPENSSL_MODULES": provider_folder()}
        self.pin_file = world.file("secrets/pin", PIN + "\n")
        self.pin_file.chmod(0o600)
        self.manage("--init-token", "--free", "--label", "my token", "--so-pin", "officer")
        self.identity = self.add("p256")

    def manage(self, *arguments):
        subprocess.run(["softhsm2-util", *arguments, "--pin", PIN], check=True, capture_output=True,
                       env={"SOFTHSM2_CONF": self.env["SOFTHSM2_CONF"]})

    def p11tool(self, *arguments, pin=PIN):
        subprocess.run(["p11tool", "--provider", "/usr/lib/softhsm/libsofthsm2.so", *arguments,
                        "pkcs11:token=my%20token"], check=True, capture_output=True, env={
            "SOFTHSM2_CONF": self.env["SOFTHSM2_CONF"], "GNUTLS_SO_PIN": "officer", "GNUTLS_PIN": pin})

    def add(self, kind):
        """Puts a new key into the token, and returns its `client_identity`."""
        certificate = self.world.intermediate.issue("laptop.example", key=kind)
        self.manage("--import", certificate.key_file, "--token", "my token", "--label", kind,
                    "--id", kind.encode().hex())
        certificate.key_file.unlink()
        return {"certificate": certificate.chain_file, "key": f"pkcs11:token=my%20token;object={kind}",
                "password_file": self.pin_file}

    def proxy(self, transport="dot", start=True, **settings):
        """Returns a proxy that uses the first key, and its upstream."""
        server = self.world.upstream(transport, client_authority=self.world.root)
        entry = server.entry(client_identity=self.identity)
        return self.world.proxy(entry, env=self.env, start=start, **settings), server

    def count(self, call):
        calls = self.folder / "calls"
        return calls.read_text().split().count(call) if calls.exists() else 0

    def set(self, state, is_on=True):
        (self.folder / state).touch() if is_on else (self.folder / state).unlink()
