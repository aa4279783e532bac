"""The Starlette application: the JSON API, the CSV exports and the static files."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from topicweave.labelling.access_control import AccessControlMiddleware
from topicweave.labelling.dispatcher import READ_ROUTES, WRITE_ROUTES, RequestDispatcher
from topicweave.labelling.request_validation import InvalidRequestError
from topicweave.utils.messages import InputError
from topicweave.visualization.theme import build_stylesheet, read_asset

STATIC_DIRECTORY = Path(__file__).with_name("static")
MAX_BODY_BYTES = 16_384


def make_app(dispatcher: RequestDispatcher, allowed_hosts: Sequence[str], token: str) -> Starlette:
    """Create the application. Every request needs ``token``, and a Host header that is in ``allowed_hosts``."""

    async def handle_api_request(route: str, request: Request) -> Response:
        # A cross-site form cannot send this content type, so the check also prevents request forgery.
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return PlainTextResponse("The content type must be application/json.", 415)
        try:
            body = await request.json()
        except ValueError, RecursionError, ClientDisconnect:
            raise InvalidRequestError("The request body is not valid JSON.") from None
        return JSONResponse(await asyncio.wrap_future(dispatcher.submit_request(route, body)))

    async def handle_export(table_name: str, request: Request) -> Response:
        headers = {"content-disposition": f'attachment; filename="{table_name}.csv"'}
        return Response(await asyncio.wrap_future(dispatcher.submit_export(table_name)), 200, headers, "text/csv")

    api_routes = [*READ_ROUTES, *WRITE_ROUTES]
    routes = [
        *(Route(f"/api/{name}", partial(handle_api_request, name), methods=["POST"]) for name in api_routes),
        *(Route(f"/{name}.csv", partial(handle_export, name)) for name in ("labels", "verdicts")),
        Route("/", lambda _: FileResponse(STATIC_DIRECTORY / "index.html")),
        Route("/theme.css", lambda _: Response(build_stylesheet(), media_type="text/css")),
        Route("/dom.js", lambda _: Response(read_asset("dom.js"), media_type="text/javascript")),
        Mount("/static", StaticFiles(directory=STATIC_DIRECTORY)),
    ]
    return Starlette(
        routes=routes,
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts, www_redirect=False),
            Middleware(AccessControlMiddleware, token),
        ],
        exception_handlers={
            InvalidRequestError: lambda _, error: PlainTextResponse(str(error), 422),
            InputError: lambda _, error: PlainTextResponse(str(error), 503),
        },
        max_body_size=MAX_BODY_BYTES,
    )
