"""Simulates $HARNESS_OUT/circuit.txt, and scores its Toffoli count times its qubits.

Each line is `X target`, `CNOT control target` or `TOFFOLI control control target`, on distinct wires.
Wires 0 to 31 hold a and wires 32 to 63 hold b, lowest bit first. Any other wire is an ancilla, which
starts at zero and must end there. Every wire that is used counts, so reusing one lowers the peak.
"""

import json
import os
import random
import re
from collections import defaultdict
from pathlib import Path

N = 32
P = 4294967291
RANDOM_INPUTS = 4096
MAX_BYTES = 5_000_000
WIRES = {"X": 1, "CNOT": 2, "TOFFOLI": 3}


class InvalidError(Exception):
    pass


def read_gates(path: Path) -> list[list[int]]:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InvalidError(f"circuit.txt is missing, or larger than {MAX_BYTES} bytes")
    gates = []
    for line in filter(str.strip, path.read_text(errors="replace").splitlines()):
        name, *words = line.split()
        wires = [int(word) for word in words if re.fullmatch("[0-9]{1,9}", word)]
        if not WIRES.get(name) == len(words) == len(set(wires)):
            raise InvalidError(f"not a gate on distinct wires: {line[:80]}")
        gates.append(wires)
    return gates


def read_case(case: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,10})\s+([0-9]{1,10})\s*", case)
    if not found or max(int(found[1]), int(found[2])) >= P:
        raise InvalidError(f"the case {case[:80]!r} is not two integers below p")
    return int(found[1]), int(found[2])


def as_wires(pairs: list[tuple[int, int]]) -> dict[int, int]:
    """Bit k of a wire is its value for input k, so one pass simulates every input."""
    rows = "".join(f"{b:0{N}b}{a:0{N}b}" for a, b in pairs)[::-1]
    return {wire: int(rows[wire :: 2 * N], 2) for wire in range(2 * N)}


def check(gates: list[list[int]], inputs: list[tuple[int, int]]) -> int:
    """Gives the number of wires."""
    state = defaultdict(int, as_wires(inputs))
    for *controls, target in gates:
        flip = (1 << len(inputs)) - 1
        for control in controls:
            flip &= state[control]
        state[target] ^= flip
    expected = as_wires([(a, (a + b) % P) for a, b in inputs])
    for wire, value in sorted(state.items()):
        if wrong := value ^ expected.get(wire, 0):
            a, b = inputs[wrong.bit_length() - 1]
            fault = "is wrong" if wire in expected else "is not back at zero"
            raise InvalidError(f"wire {wire} {fault} for a={a}, b={b}")
    return len(state)


def measure() -> dict[str, object]:
    draw = random.Random(os.environ["HARNESS_SEED"]).randrange
    inputs = [(draw(P), draw(P)) for _ in range(RANDOM_INPUTS)]
    try:
        inputs += map(read_case, json.loads(Path(os.environ["HARNESS_CASES"]).read_text()))
        gates = read_gates(Path(os.environ["HARNESS_OUT"], "circuit.txt"))
        qubits = check(gates, inputs)
    except InvalidError as error:
        return {"valid": False, "feedback": str(error)}
    toffolis = sum(len(gate) == 3 for gate in gates)
    return {"valid": True, "score": toffolis * qubits, "metrics": {"toffolis": toffolis, "qubits": qubits}}


if __name__ == "__main__":
    print(json.dumps(measure()))
