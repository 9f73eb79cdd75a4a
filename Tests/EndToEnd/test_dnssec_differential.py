"""pinion and a validating unbound get the same generated zones and lies, and must reach the same verdicts.

They may differ in one way. unbound refuses a denial that has a useless proof even where the name needs none, because
it is unsigned or in an opt-out span. pinion calls that insecure, as both would with another lie or with none.

For a longer run, set DNSSEC_SEED and DNSSEC_CASES.
"""

import collections
import contextlib
import os
import random
import subprocess

import dns.name
from dns.rdatatype import CNAME, DNAME, DNSKEY, DS, NSEC, NSEC3, RRSIG, A

from dnssec_support import ALGORITHMS, DAY, Hierarchy, Key, Zone, ask, drop, rewrite, unbound_settings, verdict
from harness import Client, new_port, question, wait_until

SEED, CASES = int(os.environ.get("DNSSEC_SEED", 1)), int(os.environ.get("DNSSEC_CASES", 150))
LABELS = ["a", "b", "Mixed", "z", "\\000", "a-b", "\\200x"]
DATA = {"A": "192.0.2.1", "TXT": "text", "MX": "10 Mail.Test.", "NAPTR": '1 1 "S" "SIP" "" Sip.Test.'}
PARENTS = ["nsec", "nsec3", "opt-out"]
DENIALS = (NSEC, NSEC3)


class Case:
    """One zone, one question and at most one lie. No two cases share a zone, so caches cannot mix them up."""

    def __init__(self, number, chance):
        def name(depth):
            return ".".join(chance.choices(LABELS, k=chance.randint(1, depth)))

        owners = sorted({chance.choice(["", "", "*."]) + name(2) for _ in range(chance.randint(2, 8))})
        lines = [f"{owner} {kind} {DATA[kind]}" for owner in owners for kind in {"A", chance.choice(list(DATA))}]
        lines += [f"alias CNAME {name(2)}", f"*.aliases CNAME {name(2)}", f"tree DNAME {name(1)}", "cut NS ns.test."]
        origin = f"case{number}.{chance.choice(['', 'empty.'])}{chance.choice(PARENTS)}"
        algorithm = chance.choice([0, *ALGORITHMS[:-1]])  # Debian 12's unbound has no Ed448.
        self.zone = Zone(origin, lines, algorithm, chance.choice(PARENTS), chance.randint(0, 5),
                         chance.choice(["SHA1", "SHA256", "SHA384"]))
        self.child = Zone(f"cut.{origin}", ["a A 192.0.2.2"], chance.choice([0, 13]))
        existing = chance.choice(owners).replace("*", name(2))
        asked = [existing, existing, name(3), "alias", "a.aliases", f"{name(1)}.tree", "a.cut", "b.cut"]
        self.question = (f"{chance.choice(asked)}.{origin}", chance.choice(["A", "A", *DATA]))
        self.other = dns.name.from_text(name(2), self.zone.name)
        self.kinds = chance.choice([(A, CNAME, DNAME), DENIALS, (DS,), (DNSKEY,), (A, CNAME, DNAME, *DENIALS)])
        self.lie = chance.choice([Case.honest, Case.honest, Case.change_addresses, Case.strip, Case.damage, Case.omit,
                                  Case.sign_too_early, Case.sign_too_late, Case.sign_with_another_key, Case.replay])

    def __repr__(self):
        return f"{self.question} {self.lie.__name__} {[kind.name for kind in self.kinds]} {self.zone.denial}"

    def is_signature(self, records):
        return records.rdtype == RRSIG and records.covers in self.kinds

    def honest(self, reply):
        pass

    def change_addresses(self, reply):
        rewrite(reply, lambda records: records.rdtype == A, address="203.0.113.66")

    def strip(self, reply):
        drop(reply, self.is_signature)

    def damage(self, reply):
        rewrite(reply, self.is_signature, original_ttl=DAY)

    def omit(self, reply):
        drop(reply, lambda records: (records.covers or records.rdtype) in self.kinds)

    def sign_too_early(self, reply):
        self._sign_again(reply, lambda key, records: key.sign(records, -9 * DAY, -3 * DAY))

    def sign_too_late(self, reply):
        self._sign_again(reply, lambda key, records: key.sign(records, 3 * DAY, 9 * DAY))

    def sign_with_another_key(self, reply):
        self._sign_again(reply, lambda key, records: Key(key.zone, 13).sign(records))

    def replay(self, reply):
        """Gives the proof that is about another name."""
        if reply.question[0].rdtype not in (DS, DNSKEY) and reply.authority and self.zone.is_signed:
            drop(reply, lambda records: (records.covers or records.rdtype) in DENIALS)
            reply.authority += self.zone.proof(self.other)

    def _sign_again(self, reply, sign):
        for section in (reply.answer, reply.authority):
            for index, records in enumerate(section):
                if self.is_signature(records) and records[0].signer == self.zone.name:
                    section[index] = sign(self.zone.entry_key, section[index - 1])


def content(reply):
    return reply.rcode(), {(item.name, record) for item in reply.answer if item.rdtype != RRSIG for record in item}


def start_unbound(world, anchor, upstream):
    peer = Client("127.0.0.1", new_port())
    settings = world.file(f"unbound{peer.port}.conf", unbound_settings(peer.port, anchor, upstream))
    world.callback(world.enter_context(subprocess.Popen(["unbound", "-d", "-c", settings])).kill)

    def is_up():
        with contextlib.suppress(OSError):
            return verdict(ask(peer, ".", "SOA")) == "secure"

    wait_until(is_up)
    return peer


def denies_an_insecure_name(reply, kind, honest_validator):
    chain = reply.resolve_chaining()
    if chain.answer is not None:
        return False
    return verdict(ask(honest_validator, str(chain.canonical_name), kind)) == "insecure"


def test_pinion_agrees_with_unbound(world):
    chance = random.Random(SEED)
    cases = [Case(number, chance) for number in range(CASES)]
    zones = Hierarchy(Zone(".", algorithm=8), *(Zone(name, denial=name) for name in PARENTS),
                      *(zone for case in cases for zone in (case.zone, case.child)))
    upstream = world.upstream("udp", script=zones)
    anchor = zones["."].anchor
    proxy = world.proxy(upstream, dnssec={"validate": True, "trust_anchors": [anchor]})
    peer = start_unbound(world, anchor, upstream)
    undeceived = start_unbound(world, anchor, world.upstream("udp", script=zones.truth))
    counts, differences = collections.Counter(), []
    for case in cases:
        def tamper(reply, case=case):
            if reply.question[0].name.is_subdomain(case.zone.name):
                case.lie(case, reply)

        zones.tampers = [tamper]
        ours, theirs = ask(proxy, *case.question), ask(peer, *case.question)
        expected = verdict(theirs).replace("failed", "bogus")
        counts[expected] += 1
        if (verdict(ours), expected) == ("insecure", "bogus") and case.lie in (Case.replay, Case.omit):
            expected = "insecure" if denies_an_insecure_name(ours, case.question[1], undeceived) else expected
        if verdict(ours) != expected:
            differences.append(f"{case}: pinion {verdict(ours)}, unbound {expected}")
        if verdict(ours) == "secure":
            assert content(ours) == content(zones.truth(question(*case.question))), case
    assert not differences, "\n".join(differences)
    assert min(counts[result] for result in ("secure", "insecure", "bogus")) > CASES / 10, counts
