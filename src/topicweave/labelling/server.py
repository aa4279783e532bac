"""The listening socket, the access settings and the Uvicorn server."""

import ipaddress
import os
import secrets
import socket
from typing import NamedTuple, Self
from urllib.parse import quote

import uvicorn

from topicweave.labelling.dispatcher import RequestDispatcher
from topicweave.labelling.routes import make_app
from topicweave.utils.messages import InputError

MIN_TOKEN_LENGTH = 16
SHUTDOWN_TIMEOUT_SECONDS = 2


class ServerAccessConfig(NamedTuple):
    """The ``url`` that annotators open, the Host headers that are allowed, and the ``token`` that requests need."""

    url: str
    allowed_hosts: list[str]
    token: str

    @classmethod
    def from_socket_address(cls, socket_address: tuple[str, int, *tuple[int, ...]], token: str | None) -> Self:
        """Create the settings for the result of ``getsockname()``. If ``token`` is None, generate a random one."""
        host, port = socket_address[:2]
        if token is not None and len(token) < MIN_TOKEN_LENGTH:
            raise InputError(f"`token` needs at least {MIN_TOKEN_LENGTH} characters, not {len(token)}, or omit it.")
        address = ipaddress.ip_address(host)
        hostname = socket.gethostname() if address.is_unspecified else f"[{host}]" if address.version == 6 else host
        # The Host check prevents DNS rebinding. A fixed token disables it, to allow a reverse proxy's host name.
        allowed_hosts = ["localhost", hostname] if address.is_loopback and token is None else ["*"]
        token = token or secrets.token_urlsafe(24)
        return cls(f"http://{hostname}:{port}/?token={quote(token, safe='')}", allowed_hosts, token)


def create_listening_socket(host: str, port: int) -> socket.socket:
    """Bind a TCP socket, or raise ``InputError``. Port 0 selects a free port."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another `port` or `host`.") from None
    # Connections inherit this option. With Nagle's algorithm, each response body would wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(dispatcher: RequestDispatcher, access_config: ServerAccessConfig) -> uvicorn.Server:
    """Create the server, which ``server.run([listener])`` starts."""
    config = uvicorn.Config(
        make_app(dispatcher, access_config.allowed_hosts, access_config.token),
        lifespan="off",
        ws="none",
        proxy_headers=False,
        log_level="warning",
        access_log=False,  # An access log would contain the token.
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    return uvicorn.Server(config)
