"""Signed zones, and a resolver for them that does not validate and can be made to lie."""

import functools
import time
from collections.abc import Callable, Iterable
from typing import Any

import dns.dnssec
import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rrset
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from dns.message import Message
from dns.name import Name
from dns.rdatatype import CNAME, DNAME, DS, NSEC, NSEC3, RRSIG, SOA, RdataType
from dns.rrset import RRset

from harness import Client, Upstream, error_codes, question, status

DAY, TTL = 86400, 3600
ALGORITHMS = [5, 7, 8, 10, 13, 14, 15, 16]


def rrset(owner: str | Name, kind: str, *data: str) -> RRset:
    return dns.rrset.from_text(dns.name.from_text(str(owner)), TTL, "IN", kind, *data)


@functools.cache
def _rsa_key(role: str, bits: int) -> Any:
    """Shared by all zones, because making one is slow."""
    return rsa.generate_private_key(65537, bits)


class Key:
    def __init__(self, zone: Name, algorithm: int, role: str = "zone", bits: int = 1024) -> None:
        makers: dict[int, Callable[[], Any]] = {
            13: lambda: ec.generate_private_key(ec.SECP256R1()), 14: lambda: ec.generate_private_key(ec.SECP384R1()),
            15: ed25519.Ed25519PrivateKey.generate, 16: ed448.Ed448PrivateKey.generate}
        self.zone = zone
        self.private = makers.get(algorithm, lambda: _rsa_key(role, bits))()
        self.record = dns.dnssec.make_dnskey(self.private.public_key(), algorithm, 257 if role == "entry" else 256)

    def sign(self, records: RRset, start: int = -DAY, end: int = DAY) -> RRset:
        """The RRSIG set, valid between so many seconds from now."""
        now = int(time.time())
        signature = dns.dnssec.sign(_Wildcard.of(records), self.private, self.zone, self.record, now + start, now + end,
                                    policy=dns.dnssec.allow_all_policy)
        return dns.rrset.from_rdata(records.name, records.ttl, signature)


class _Wildcard(Name):
    """dnspython 2.3 counts a wildcard's asterisk among the labels that it signs."""

    def __len__(self) -> int:
        return len(self.labels) - 1

    @classmethod
    def of(cls, records: RRset) -> RRset:
        if not records.name.is_wild():
            return records
        return dns.rrset.from_rdata_list(cls(records.name.labels), records.ttl, list(records))


class Zone:
    """`lines` are like "www A 192.0.2.1". `denial` is "nsec", "nsec3" or "opt-out". Algorithm 0 is unsigned."""

    def __init__(self, name: str, lines: Iterable[str] = (), algorithm: int = 13, denial: str = "nsec",
                 iterations: int = 0, digest: str = "SHA256", bits: int = 1024) -> None:
        self.name = dns.name.from_text(name)
        self.denial, self.iterations, self.digest, self.is_signed = denial, iterations, digest, algorithm != 0
        self.sets: dict[Name, dict[int, RRset]] = {}
        self._signatures: dict[tuple[Name, int], RRset] = {}
        for line in [f"@ SOA ns.test. admin.test. 1 60 60 60 {TTL}", "@ NS ns.test.", *lines]:
            self.add(line)
        if self.is_signed:
            self.entry_key, self.key = (Key(self.name, algorithm, role, bits) for role in ("entry", "zone"))
            self.add(f"@ DNSKEY {self.entry_key.record}")
            self.add(f"@ DNSKEY {self.key.record}")

    def add(self, line: str) -> None:
        owner, kind, text = line.split(None, 2)
        name = dns.name.from_text(owner, self.name)
        data = dns.rdata.from_text("IN", kind, text, origin=self.name, relativize=False)
        self.sets.setdefault(name, {}).setdefault(data.rdtype, RRset(name, data.rdclass, data.rdtype)).add(data, TTL)

    @property
    def anchor(self) -> str:
        ds = dns.dnssec.make_ds(self.name, self.entry_key.record, self.digest, policy=dns.dnssec.allow_all_policy)
        return f"{self.name} DS {ds}"

    def signed(self, records: RRset, owner: Name | None = None) -> list[RRset]:
        """Copies of a set and its signature, perhaps under a name that its wildcard answers for."""
        found, key = [records], (records.name, records.rdtype)
        if self.is_signed:
            if key not in self._signatures:
                signer = self.entry_key if records.rdtype == RdataType.DNSKEY else self.key
                self._signatures[key] = signer.sign(records)
            found.append(self._signatures[key])
        return [dns.rrset.from_rdata_list(owner or item.name, item.ttl, list(item)) for item in found]

    @functools.cached_property
    def names(self) -> set[Name]:
        """With the empty non-terminals."""
        return {owner.split(depth)[1] for owner in self.sets for depth in range(len(self.name), len(owner) + 1)}

    def encloser(self, name: Name, among: Any = None) -> Name:
        while name not in (among or self.names):
            name = name.parent()
        return name

    def proof(self, name: Name, of_wildcard: bool = True) -> list[RRset]:
        """The fewest NSEC or NSEC3 records that show what the name has, or that it and its wildcard are absent."""
        if not self.is_signed:
            return []
        encloser = self.encloser(name, None if self.denial == "nsec" else self._hashed_names)
        subjects = [name]
        if encloser != name:
            subjects = [name if self.denial == "nsec" else name.split(len(encloser) + 1)[1]]
            if of_wildcard:
                subjects += [dns.name.from_text("*", encloser)] + [encloser] * (self.denial != "nsec")
        places = [subject if self.denial == "nsec" else self._hash(subject) for subject in subjects]
        owners = {max((owner for owner in self._chain if owner <= place), default=max(self._chain)) for place in places}
        return [records for owner in sorted(owners) for records in self.signed(self._chain[owner])]

    def _is_unsigned_child(self, name: Name) -> bool:
        return name != self.name and set(self.sets.get(name, {})) == {RdataType.NS}

    @functools.cached_property
    def _hashed_names(self) -> set[Name]:
        return {name for name in self.names if self.denial == "nsec3" or not self._is_unsigned_child(name)}

    def _hash(self, name: Name) -> Name:
        return dns.name.from_text(dns.dnssec.nsec3_hash(name, "ab", self.iterations, 1), self.name)

    @functools.cached_property
    def _chain(self) -> dict[Name, RRset]:
        is_hashed = self.denial != "nsec"
        links = sorted((self._hash(name) if is_hashed else name, name)
                       for name in (self._hashed_names if is_hashed else self.sets))
        chain = {}
        for (owner, name), (following, _) in zip(links, links[1:] + links[:1]):
            kinds = " ".join(RdataType.to_text(RdataType.make(kind)) for kind in self.sets.get(name, {}))
            if is_hashed:
                head = f"1 {int(self.denial == 'opt-out')} {self.iterations} ab {following[0].decode()}"
                signs = bool(kinds) and not self._is_unsigned_child(name)
                chain[owner] = rrset(owner, "NSEC3", f"{head} {kinds} {'RRSIG' * signs}")
            else:
                chain[owner] = rrset(owner, "NSEC", f"{following} {kinds} RRSIG NSEC")
        return chain


class Hierarchy:
    """A script for an upstream. Each function in `tampers` may change every reply."""

    def __init__(self, *zones: Zone) -> None:
        self.zones = {zone.name: zone for zone in zones}
        self.tampers: list[Callable[[Message], None]] = []
        for zone in zones:
            if zone.name != dns.name.root:
                parent = self.zone_of(zone.name.parent())
                parent.add(f"{zone.name} NS ns.test.")
                if zone.is_signed:
                    parent.add(zone.anchor)

    def __getitem__(self, name: str) -> Zone:
        return self.zones[dns.name.from_text(name)]

    def zone_of(self, name: Name) -> Zone:
        while name not in self.zones:
            name = name.parent()
        return self.zones[name]

    def __call__(self, query: Message) -> Message:
        reply = self.truth(query)
        for tamper in self.tampers:
            tamper(reply)
        if not query.ednsflags & dns.flags.DO:
            drop(reply, lambda records: records.rdtype in (RRSIG, NSEC, NSEC3))
        return reply

    def truth(self, query: Message) -> Message:
        reply = dns.message.make_response(query, recursion_available=True)
        reply.want_dnssec(bool(query.ednsflags & dns.flags.DO))
        name: Name | None = query.question[0].name
        while name is not None:
            name = self._step(name, query.question[0].rdtype, reply)
        return reply

    def _step(self, name: Name, kind: int, reply: Message) -> Name | None:
        """Adds one name's records, and returns the name that they lead to."""
        zone = self.zone_of(name.parent() if kind == DS and name != dns.name.root else name)
        encloser = zone.encloser(name)
        if encloser != name and (dname := zone.sets.get(encloser, {}).get(DNAME)):
            target = name.relativize(encloser).concatenate(dname[0].target)
            reply.answer += [*zone.signed(dname), rrset(name, "CNAME", str(target))]
            return target
        source = name if encloser == name else dns.name.from_text("*", encloser)
        found = zone.sets.get(source, {}).get(kind) or zone.sets.get(source, {}).get(CNAME)
        if found is None:
            reply.set_rcode(dns.rcode.NOERROR if source in zone.names else dns.rcode.NXDOMAIN)
            proof = zone.signed(zone.sets[zone.name][SOA]) + zone.proof(name)
        else:
            reply.answer += zone.signed(found, name)
            proof = [] if source == name else zone.proof(name, of_wildcard=False)
        reply.authority += [records for records in proof if records not in reply.authority]
        return found[0].target if found is not None and found.rdtype != kind else None


def drop(reply: Message, is_unwanted: Callable[[RRset], bool]) -> None:
    for section in (reply.answer, reply.authority):
        section[:] = [records for records in section if not is_unwanted(records)]


def rewrite(reply: Message, is_wanted: Callable[[RRset], bool], **fields: Any) -> None:
    """Sets fields in every record of some sets."""
    for section in (reply.answer, reply.authority):
        for index, records in enumerate(section):
            if is_wanted(records):
                changed = [record.replace(**fields) for record in records]
                section[index] = dns.rrset.from_rdata_list(records.name, records.ttl, changed)


def ask(client: Client, name: str, kind: str = "A") -> Message:
    return client.ask(question(name, kind, want_dnssec=True), tcp=True)


def verdict(reply: Message) -> str:
    if status(reply) == "SERVFAIL":
        return "bogus" if any(6 <= code <= 12 for code in error_codes(reply)) else "failed"
    return "secure" if reply.flags & dns.flags.AD else "insecure"


def unbound_settings(port: int, anchor: str, upstream: Upstream) -> str:
    """For a validating unbound that forwards over UDP or DoT. It makes no denial from what it has cached, and does
    not repeat a query just because the scripted upstream is slow."""
    return f"""server:
        interface: 127.0.0.1@{port}
        username: ""
        chroot: ""
        directory: ""
        pidfile: ""
        use-syslog: no
        do-not-query-localhost: no
        module-config: "validator iterator"
        trust-anchor: "{anchor}"
        trust-anchor-signaling: no
        aggressive-nsec: no
        infra-cache-min-rtt: 2000
        unknown-server-time-limit: 2000
        local-zone: test. nodefault
        forward-zone:
            name: .
            forward-addr: 127.0.0.1@{upstream.port}
            forward-tls-upstream: {"yes" if upstream.is_encrypted else "no"}
    """
