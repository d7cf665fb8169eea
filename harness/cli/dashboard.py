"""The `harness dashboard` command."""

import os
import secrets
import socket
from contextlib import suppress
from typing import Annotated

from typer import Option

from harness.cli.options import LedgerOption, PublicOption
from harness.errors import ConfigError

_TOKEN_BYTES = 24
_NICENESS = 10


def dashboard(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")] = 8765,
    public: PublicOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Watch, explore and steer runs in a browser on this machine."""
    import uvicorn

    from harness.dashboard.app import dashboard_app
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder

    folder = Ledger.settled(ledger_folder(ledger))
    listener = _listen_on_loopback(port)
    os.nice(_NICENESS)  # a run's evaluations come first
    token = None if public else secrets.token_hex(_TOKEN_BYTES)
    query = f"?token={token}" if token else ""
    _, bound_port = listener.getsockname()
    print(f"http://127.0.0.1:{bound_port}/{query}", flush=True)

    app = dashboard_app(folder, token)
    # An access log would hold the token.
    config = uvicorn.Config(app, lifespan="off", ws="none", log_level="error", access_log=False)
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen_on_loopback(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"port {port}: {reason}; choose another with --port") from error
