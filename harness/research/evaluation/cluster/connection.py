"""Opening and closing the connection to a Dask scheduler."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress

from distributed import Client, Security

from harness.errors import ConfigError
from harness.text import one_line

CONNECT_SECONDS = 10
_TLS = "DASK_DISTRIBUTED__COMM__TLS__"
"""The prefix of Dask's environment variables for TLS."""


@contextmanager
def silence_dask_logging() -> Iterator[None]:
    """Keep Dask's tracebacks off the terminal, since harness says what went wrong in its own words."""
    logger = logging.getLogger("distributed")
    previous_level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


@asynccontextmanager
async def connected(address: str) -> AsyncIterator[Client]:
    """Connect to the scheduler at `address`. TLS settings come from Dask's own configuration."""
    client = await _connect(address)
    try:
        yield client
    finally:
        await _close(client)


def missing_resources(offered: Mapping[str, float], required: Mapping[str, float]) -> list[str]:
    """Name the resources that a worker offers too little of."""
    return [name for name, amount in required.items() if offered.get(name, 0) < amount]


async def _connect(address: str) -> Client:
    if address.startswith("tls://") and not Security().get_tls_config_for_role("client")["cert"]:
        raise ConfigError(f"a tls:// cluster needs {_TLS}CA_FILE, {_TLS}CLIENT__CERT and {_TLS}CLIENT__KEY")
    client = Client(address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS)
    try:
        # Dask's own timeout does not cover a port that accepts and then says nothing.
        async with asyncio.timeout(2 * CONNECT_SECONDS):
            await client
    except Exception as error:
        await _close(client)
        reason = _describe_failure(error.__cause__ or error, address)
        raise ConfigError(f"cannot reach a Dask scheduler at {address}: {reason}") from error
    return client


async def _close(client: Client) -> None:
    """Close the connection, without raising or hanging if the scheduler is gone."""
    with suppress(Exception):
        async with asyncio.timeout(CONNECT_SECONDS):
            await client.close()


def _describe_failure(cause: BaseException, address: str) -> str:
    reason = ""
    if isinstance(cause, OSError):
        reason = one_line(re.sub(r"^in <.*?>: ", "", str(cause)))  # Dask puts an object's repr first
    if re.search("reset|closed", reason) and not address.startswith("tls://"):
        reason += "; if it uses TLS, write tls://"
    return reason or "what answers there is none; it may be a dashboard or a worker"
