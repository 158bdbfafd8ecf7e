"""Starting the dashboard: who can reach it, its sign-in, and its look."""

import socket
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from copylift.desk.signing_in import cookie_secret, has_admin
from copylift.errors import InputError
from copylift.settings import Settings
from copylift.store.workspace import Workspace
from copylift_dashboards.guard import Guard, is_loopback

LARGEST_UPLOAD_MB = 1000
SIGN_IN = ("oidc_issuer", "oidc_client_id", "oidc_client_secret", "dashboard_url")
OPTIONS = {
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": LARGEST_UPLOAD_MB,
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "viewer",
    "client.showErrorDetails": "none",
    "logger.hideWelcomeMessage": True,
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    # A Streamlit config file that was written for another app must not open these.
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.enableStaticServing": False,
    "server.enableAgentApi": False,
    "server.trustedUserHeaders": {},
    "server.baseUrlPath": "",
}
THEME = {
    "baseFontSize": 15,
    "baseRadius": "0.5rem",
    "headingFontSizes": ["1.75rem", "1.25rem", "1.05rem"],
    "headingFontWeights": [700, 650, 650],
    "paddingTop": "0.25rem",
    "showWidgetBorder": True,
    "light.primaryColor": "#1d5fd1",
    "light.secondaryBackgroundColor": "#f4f6f9",
    "light.textColor": "#1b2230",
    "dark.primaryColor": "#4483ea",
    "dark.backgroundColor": "#10141c",
    "dark.secondaryBackgroundColor": "#1a202c",
}


def prepare(workspace: Workspace, host: str, port: int) -> str:
    """Refuse what would leave the dashboard open, or unusable. Returns where people open it."""
    settings = workspace.settings
    if any(getattr(settings, name) for name in SIGN_IN) or not is_loopback(host):
        _check_sign_in(workspace)
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET):
            pass
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Give another --host or --port."
        ) from None
    return public_address(settings) or f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _check_sign_in(workspace: Workspace) -> None:
    settings = workspace.settings
    if missing := [name for name in SIGN_IN if not getattr(settings, name)]:
        raise InputError(
            "A dashboard that other machines or a proxy can reach needs sign-in, and that needs the "
            f"settings {', '.join(missing)}. Set them, or else unset all of {', '.join(SIGN_IN)} and "
            "leave out --host."
        )
    if settings.dashboard_url and settings.dashboard_url.path not in (None, "/"):
        raise InputError("dashboard_url has a path. Give the dashboard a host name or a port of its own.")
    if not has_admin(workspace):
        raise InputError("Nobody could sign in. Put your email address in the setting admins.")


def public_address(settings: Settings) -> str | None:
    return str(settings.dashboard_url).rstrip("/") if settings.dashboard_url else None


def serve(workspace: Workspace, host: str, port: int) -> None:
    """Until SIGTERM or Ctrl-C. Call `prepare` first."""
    settings, public = workspace.settings, public_address(workspace.settings)
    secrets: dict[str, Any] = {}
    if settings.oidc_client_secret:
        secrets["auth"] = {
            "redirect_uri": f"{public}/oauth2callback",
            "cookie_secret": cookie_secret(workspace),
            "client_id": settings.oidc_client_id,
            "client_secret": settings.oidc_client_secret.get_secret_value(),
            "server_metadata_url": str(settings.oidc_issuer).rstrip("/")
            + "/.well-known/openid-configuration",
        }
    app = st.App(
        Path(__file__).with_name("app.py"), secrets=secrets, middleware=[Middleware(Guard, public=public)]
    )
    place = {
        "server.address": host,
        "server.port": port,
        "server.corsAllowedOrigins": [public] if public else [],
    }
    app.run(config=OPTIONS | place | {f"theme.{name}": value for name, value in THEME.items()})
