"""Same-origin and token checks. Loopback needs the token too, because every local user can connect to it."""

import hashlib
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECURITY_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class AccessControlMiddleware:
    """ASGI middleware that rejects cross-site and unauthenticated requests, and adds ``SECURITY_HEADERS``.

    A browser sends ``token`` once as a query parameter and then as a cookie. A script sends it as a bearer token.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token_hash = app, _hash_token(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        request = Request(scope)
        responder = _check_origin(request) or self._check_token(request) or self._app
        await responder(scope, receive, send_with_headers)

    def _check_token(self, request: Request) -> Response | None:
        """Return a sign-in redirect or a 401 response, or None if the request is authenticated."""
        cookie_name = f"topicweave-{request.url.port}"  # Browsers share cookies between the ports of a host.
        if secrets.compare_digest(_hash_token(request.query_params.get("token", "")), self._token_hash):
            response = RedirectResponse("/", 303)  # The redirect removes the token from the address bar.
            response.set_cookie(cookie_name, self._token_hash, httponly=True, samesite="lax")
            return response
        bearer_hash = _hash_token(request.headers.get("authorization", "").removeprefix("Bearer "))
        credentials = bearer_hash, request.cookies.get(cookie_name, "")
        if any(secrets.compare_digest(credential.encode(), self._token_hash.encode()) for credential in credentials):
            return None
        message = "Open the full address that topicweave label printed, including its token."
        return PlainTextResponse(message, 401, {"www-authenticate": "Bearer"})


def _check_origin(request: Request) -> Response | None:
    """Return a 403 response for a cross-site request, unless it is a top-level navigation to the index page."""
    headers, origin = request.headers, request.headers.get("origin")
    matches_host = origin is None or origin.partition("://")[2] == headers.get("host")
    if matches_host and headers.get("sec-fetch-site", "none") in ("same-origin", "none"):
        return None
    if (request.method, request.scope["path"], headers.get("sec-fetch-dest")) == ("GET", "/", "document"):
        return None
    return PlainTextResponse("Cross-site requests are not allowed.", 403)


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
