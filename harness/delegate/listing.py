"""The routes that take delegated work."""

from typing import IO, Any

from harness.delegate.task import delegable
from harness.routing.call import mode_of
from harness.routing.table import RouteTable
from harness.text import one_line, printable


def list_routes(table: RouteTable) -> list[dict[str, Any]]:
    return [
        {
            "route": name,
            "mode": "image" if contract.policy.output == "image" else mode_of(contract, table.routes[name]),
            "chain": [str(link) for link in table.routes[name].chain],
            "alternative": [str(link) for link in table.routes[name].alternative],
            "why": table.routes[name].why,
        }
        for name, contract in delegable(table).items()
    ]


def print_routes(routes: list[dict[str, Any]], file: IO[str]) -> None:
    for route in routes:
        lines = [f"{route['route']} ({route['mode']}): {one_line(route['why'], 1000)}".removesuffix(": ")]
        lines += [
            f"    {key + ':':<13}{', '.join(route[key])}" for key in ("chain", "alternative") if route[key]
        ]
        print(printable("\n".join(lines)), file=file)
    if not routes:
        print("This table has only research roles.", file=file)
