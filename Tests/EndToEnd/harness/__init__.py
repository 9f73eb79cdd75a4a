"""Runs the real binary against real servers on loopback. Tests start from the `world` fixture."""

from .certificates import HOST, Certificate
from .client import Client, Stream
from .file_server import FileServer, Page
from .messages import (answer, asked_name, error_codes, error_text, expected_address, framed, question, status,
                       usual_answer, values)
from .namespace import ip, isolate, new_port, scratch_network
from .protocols import Response
from .proxy import BINARY, REPOSITORY, Proxy, processor_seconds, resident_bytes
from .quic import QUIC_TRANSPORTS, StreamFault
from .upstream import Upstream
from .waiting import concurrently, wait_until
from .world import World

__all__ = [
    "BINARY", "HOST", "REPOSITORY", "Certificate", "Client", "FileServer", "Page", "Proxy", "Response", "Stream",
    "Upstream", "World", "answer", "asked_name", "concurrently", "error_codes", "error_text", "expected_address",
    "framed", "ip", "isolate", "new_port", "processor_seconds", "question", "resident_bytes", "scratch_network",
    "status", "usual_answer", "values", "wait_until", "QUIC_TRANSPORTS", "StreamFault",
]
