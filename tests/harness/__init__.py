"""What the end-to-end tests share: a scratch installation, plain MCP clients and a recording server."""

from .clients import MODERN, HttpClient, RpcError, StdioClient, decision, status, text
from .home import BINARY, OWNER, PASSPHRASE, PEER_PATH, PEERS, ROOT, Home, free_port, peer, until
from .mock import Mock, tool

__all__ = [
    "BINARY",
    "MODERN",
    "OWNER",
    "PASSPHRASE",
    "PEERS",
    "PEER_PATH",
    "ROOT",
    "Home",
    "HttpClient",
    "Mock",
    "RpcError",
    "StdioClient",
    "decision",
    "free_port",
    "peer",
    "status",
    "text",
    "tool",
    "until",
]
