"""harness dashboard"""

import os
import socket
from contextlib import suppress
from typing import Annotated

from typer import Option

from harness.cli.options import LedgerOption, PublicOption
from harness.errors import ConfigError


def dashboard(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")] = 8765,
    public: PublicOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Serve the reports, live, to a browser on this machine."""
    import uvicorn

    from harness.dashboard import dashboard_app
    from harness.ledger.store import Ledger
    from harness.paths import ledger_folder

    folder = Ledger.settled(ledger_folder(ledger))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise ConfigError(
            f"port {port}: {os.strerror(error.errno or 0)}; choose another with --port"
        ) from error
    os.nice(10)  # a run's evaluations come first
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    config = uvicorn.Config(dashboard_app(folder, public), lifespan="off", ws="none", log_level="error")
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
