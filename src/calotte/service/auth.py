"""Access control: checks of the Host header, the request's origin and the token."""

import hashlib
import hmac
import ipaddress
import socket
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from calotte.errors import InputError

MIN_TOKEN_LENGTH = 16
STATIC_DIRECTORY = Path(__file__).with_name("static")
# The sign-in form needs these paths before there is a session. The static files contain no site data.
PUBLIC_PATHS = frozenset({"/", "/api/session", *(f"/{path.name}" for path in STATIC_DIRECTORY.iterdir())})

_TOKEN_HINT = "Generate one with: export CALOTTE_TOKEN=$(head -c 24 /dev/urandom | base64)"
_PROXY_HINT = "A reverse proxy must forward the Host header with its port; in nginx: proxy_set_header Host $http_host"
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; form-action 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _parse_ip_address(host)
    return host == "localhost" if address is None else address.is_loopback


def _is_cross_site(request: Request) -> bool:
    """Return whether the browser marks the request as from another site. A link to the web page is exempt."""
    if request.headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
        return False
    is_page_navigation = (
        request.method == "GET" and request.scope["path"] == "/" and request.headers.get("sec-fetch-dest") == "document"
    )
    return not is_page_navigation


def _make_error_response(status_code: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, status_code)


@dataclass(frozen=True)
class AccessPolicy:
    """Which requests the service accepts. Only a service that is limited to loopback may have no token."""

    listen_host: str = "127.0.0.1"
    allowed_hosts: tuple[str, ...] = ()  # Additional names that the Host header may have.
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.token is None:
            if not all(map(_is_loopback, self._configured_hosts)):
                raise InputError(f"a --host or --allow-host other than loopback needs a token. {_TOKEN_HINT}")
        elif len(self.token) < MIN_TOKEN_LENGTH:
            raise InputError(
                f"CALOTTE_TOKEN is too easy to guess: it has fewer than {MIN_TOKEN_LENGTH} characters. {_TOKEN_HINT}"
            )

    @property
    def _configured_hosts(self) -> list[str]:
        return [self.listen_host, *self.allowed_hosts]

    @property
    def session_cookie(self) -> str:
        """The cookie value of a signed-in browser. It stays valid across restarts, until the token changes."""
        return hmac.new((self.token or "").encode(), b"session", hashlib.sha256).hexdigest()

    def is_valid_token(self, token: str) -> bool:
        return self.token is None or hmac.compare_digest(token.encode(errors="replace"), self.token.encode())

    def check_request(self, request: Request, cookie_name: str) -> JSONResponse | None:
        """Return the error response for a rejected request, or None for an accepted one."""
        host = request.headers.get("host", "")
        try:
            hostname = urlsplit(f"//{host}").hostname or ""
            origin_host = urlsplit(request.headers.get("origin", f"//{host}")).netloc
        except ValueError:
            return _make_error_response(400, "The Host or Origin header is malformed.")
        if not self._is_allowed_hostname(hostname):
            return _make_error_response(403, "This host name is not allowed. Add it with --allow-host.")
        if _is_cross_site(request):
            return _make_error_response(403, "Cross-origin requests are not allowed.")
        if origin_host != host:
            return _make_error_response(403, f"Cross-origin requests are not allowed. {_PROXY_HINT}")
        if request.scope["path"] not in PUBLIC_PATHS and not self._is_authenticated(request, cookie_name):
            return _make_error_response(401, "Sign in, or send the header 'Authorization: Bearer TOKEN'.")
        return None

    def _is_allowed_hostname(self, hostname: str) -> bool:
        """Reject unknown names, to prevent DNS rebinding. An IP address cannot be rebound."""
        if _is_loopback(hostname) or hostname in map(str.lower, self._configured_hosts):
            return True
        if _is_loopback(self.listen_host):
            return False
        machine_name = socket.gethostname().lower()
        return _parse_ip_address(hostname) is not None or hostname in (machine_name, f"{machine_name}.local")

    def _is_authenticated(self, request: Request, cookie_name: str) -> bool:
        cookie = request.cookies.get(cookie_name, "")
        if hmac.compare_digest(cookie.encode(), self.session_cookie.encode()):
            return True
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        return self.is_valid_token(credentials if scheme.lower() == "bearer" else "")


@dataclass
class AuthMiddleware:
    """ASGI middleware that enforces an AccessPolicy and adds security headers to every response."""

    app: ASGIApp
    policy: AccessPolicy
    cookie_name: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        handler = self.policy.check_request(Request(scope), self.cookie_name) or self.app
        await handler(scope, receive, send_with_security_headers)
