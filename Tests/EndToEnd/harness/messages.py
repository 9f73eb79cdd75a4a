"""Making and reading DNS messages."""

import hashlib
import ipaddress
from typing import Any

import dns.edns
import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rdatatype
from dns.message import Message


def question(name: str, kind: str | int = "A", edns: bool = True, **options: Any) -> Message:
    """A query. `options` are those of dns.message.make_query, such as id, flags and want_dnssec."""
    if edns:
        options = {"use_edns": 0, "payload": 1232, **options}
    return dns.message.make_query(name, kind, **options)  # type: ignore[arg-type]


def asked_name(message: Message) -> str:
    return message.question[0].name.to_text(omit_final_dot=True).lower()


def expected_address(name: str, kind: str = "A") -> str:
    """The public-looking address that upstreams give a name, so a mixed-up answer shows."""
    digest = hashlib.sha256(name.lower().rstrip(".").encode()).digest()
    return str(ipaddress.ip_address(b"\x2a\x00" + digest[:14] if kind == "AAAA" else b"\x2d" + digest[:3]))


def answer(query: Message, *records: str, status: str = "NOERROR", soa: tuple[int, int] | None = None,
           flags: int = 0) -> Message:
    """A response with records like "@ 60 A 192.0.2.1", where @ is the name asked. `soa` is (TTL, minimum)."""
    response = dns.message.make_response(query, recursion_available=True)
    response.set_rcode(dns.rcode.from_text(status))
    response.flags |= flags
    for record in records:
        _add(response, response.answer, record)
    if soa:
        _add(response, response.authority, f". {soa[0]} SOA ns.example. admin.example. 1 60 60 60 {soa[1]}")
    return response


def _add(response: Message, section: Any, record: str) -> None:
    owner, ttl, kind, text = record.split(None, 3)
    name = response.question[0].name if owner == "@" else dns.name.from_text(owner)
    data = dns.rdata.from_text("IN", kind, text, origin=dns.name.root, relativize=False)
    response.find_rrset(section, name, data.rdclass, data.rdtype, data.covers(), create=True).add(data, int(ttl))


def usual_answer(query: Message, ttl: int = 300) -> Message:
    """The expected address for A and AAAA, and NODATA for every other type."""
    kind = dns.rdatatype.to_text(query.question[0].rdtype)
    if kind not in ("A", "AAAA"):
        return answer(query, soa=(ttl, ttl))
    return answer(query, f"@ {ttl} {kind} {expected_address(asked_name(query), kind)}")


def status(response: Message) -> str:
    return dns.rcode.to_text(response.rcode())


def values(response: Message) -> list[str]:
    """The data of each answer record, as text."""
    return [item.to_text() for records in response.answer for item in records]


def error_codes(response: Message) -> list[int]:
    """The Extended DNS Errors (RFC 8914)."""
    return [int(option.code) for option in response.options if isinstance(option, dns.edns.EDEOption)]


def error_text(response: Message) -> str:
    return " ".join(option.text or "" for option in response.options if isinstance(option, dns.edns.EDEOption))


def framed(wire: bytes) -> bytes:
    return len(wire).to_bytes(2, "big") + wire
