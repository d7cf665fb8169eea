"""Modular addition from ripple-carry adders, after Vedral, Barenco and Ekert (1996).

Add a to b, subtract p, add p back if that went below zero, and clear the flag with a comparison.
"""

import os
from pathlib import Path

N = 32
P = 4294967291

Gate = tuple[int, ...]  # its controls, then its target

A = list(range(N))
B = list(range(N, 2 * N))
CONSTANT = list(range(2 * N, 3 * N))
CARRY = list(range(3 * N, 4 * N + 1))
HIGH = CARRY[N]  # the last carry is bit N of the sum
FLAG = HIGH + 1


def add(x: list[int]) -> list[Gate]:
    """Add x to the N + 1 bits of B and HIGH."""
    gates: list[Gate] = []
    for i in range(N):
        gates.append((x[i], B[i], CARRY[i + 1]))
        gates.append((x[i], B[i]))
        gates.append((CARRY[i], B[i], CARRY[i + 1]))
    gates.append((CARRY[N - 1], B[N - 1]))
    for i in reversed(range(N - 1)):
        gates.append((CARRY[i], B[i], CARRY[i + 1]))
        gates.append((x[i], B[i]))
        gates.append((x[i], B[i], CARRY[i + 1]))
        gates.append((x[i], B[i]))
        gates.append((CARRY[i], B[i]))
    return gates


def flip_flag_if_b_below_a() -> list[Gate]:
    """b is below a exactly when a + (not b) carries out."""
    chain: list[Gate] = []
    for i in range(N):
        chain.append((B[i],))
        chain.append((A[i], B[i], CARRY[i + 1]))
        chain.append((A[i], B[i]))
        chain.append((CARRY[i], B[i], CARRY[i + 1]))
    return [*chain, (HIGH, FLAG), *reversed(chain)]


def toggle_p(*controls: int) -> list[Gate]:
    return [(*controls, CONSTANT[i]) for i in range(N) if P >> i & 1]


def modular_add() -> list[Gate]:
    gates = add(A)
    gates += [*toggle_p(), *reversed(add(CONSTANT)), *toggle_p()]
    gates += [(HIGH, FLAG)]  # set if a + b was below p
    gates += [*toggle_p(FLAG), *add(CONSTANT), *toggle_p(FLAG)]
    gates += [*flip_flag_if_b_below_a(), (FLAG,)]
    return gates


if __name__ == "__main__":
    names = {1: "X", 2: "CNOT", 3: "TOFFOLI"}
    lines = [" ".join([names[len(gate)], *map(str, gate)]) for gate in modular_add()]
    Path(os.environ["HARNESS_OUT"], "circuit.txt").write_text("\n".join(lines))
