"""The ASGI application: routers, /health, sign-in, error responses and static files."""

import sqlite3
from typing import Annotated

from fastapi import Body, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from calotte import __version__
from calotte.config.calendar import SECONDS_PER_DAY
from calotte.errors import InputError
from calotte.service.auth import STATIC_DIRECTORY, AccessPolicy, AuthMiddleware
from calotte.service.routes.counts import create_counts_router
from calotte.service.routes.site import create_site_router
from calotte.service.storage.database import Database
from calotte.service.storage.errors import describe_database_error
from calotte.service.workers.frame_processor import FrameProcessor
from calotte.service.workers.health import HealthReporter

MAX_BODY_BYTES = 256 * 1024
SESSION_LIFETIME_S = 400 * SECONDS_PER_DAY


def create_app(processor: FrameProcessor, health: HealthReporter, database: Database, policy: AccessPolicy) -> ASGIApp:
    # Cookies are not isolated by port, so the services of one host need different cookie names.
    cookie_name = f"calotte_{database.id}"
    # FastAPI's documentation pages are disabled, because they load scripts from a CDN.
    app = FastAPI(title="calotte", version=__version__, docs_url=None, redoc_url=None, max_body_size=MAX_BODY_BYTES)
    app.include_router(create_counts_router(processor, database), prefix="/api")
    app.include_router(create_site_router(processor, database), prefix="/api")

    @app.get("/health", responses={503: {"description": "There are problems."}})
    def get_health() -> JSONResponse:
        """The current problems, and the frame and event counters."""
        report = health.build_report()
        return JSONResponse(report, 200 if report["ok"] else 503)

    @app.post("/api/session", status_code=204)
    def sign_in(token: Annotated[str, Body(embed=True)], request: Request, response: Response) -> None:
        """Exchange the token for a session cookie."""
        if not policy.is_valid_token(token.strip()):
            raise HTTPException(401, "The token is incorrect.")
        response.set_cookie(
            cookie_name,
            policy.session_cookie,
            max_age=SESSION_LIFETIME_S,
            httponly=True,
            samesite="strict",
            secure=request.url.scheme == "https",
        )

    @app.delete("/api/session", status_code=204)
    def sign_out(response: Response) -> None:
        """Delete the browser's session cookie."""
        response.delete_cookie(cookie_name, httponly=True, samesite="strict")

    for error_type in (InputError, RequestValidationError, OSError, sqlite3.Error):
        app.add_exception_handler(error_type, _handle_error)
    app.mount("/", StaticFiles(directory=STATIC_DIRECTORY, html=True))
    # Outermost, so that FastAPI's own 413 and 500 responses get the security headers too.
    return AuthMiddleware(app, policy, cookie_name)


def _handle_error(_request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        # Omit the input values, which may include the token.
        messages = [f"{field_error['loc'][-1]}: {field_error['msg']}" for field_error in error.errors()]
        return JSONResponse({"detail": "; ".join(messages)}, 422)
    if isinstance(error, InputError):
        return JSONResponse({"detail": str(error)}, 422)
    if isinstance(error, sqlite3.Error):
        return JSONResponse({"detail": f"The request failed: {describe_database_error(error)}"}, 507)
    return JSONResponse({"detail": f"Disk I/O failed ({error}). Check the free space and the permissions."}, 507)
