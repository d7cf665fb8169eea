"""Drawing seeds. Those that roles try their work on and those that count come from separate ranges."""

import secrets

_SEED_BITS = 31  # fits every library's seed
_TRY_OUT_SEEDS = 2**24


def fresh_seed() -> int:
    """A seed for a measurement that counts. No role has tried its work out on it."""
    return _TRY_OUT_SEEDS + secrets.randbelow(2**_SEED_BITS - _TRY_OUT_SEEDS)


def try_out_seed() -> int:
    """A seed for a role's own evaluation, which `fresh_seed` never gives."""
    return secrets.randbelow(_TRY_OUT_SEEDS)
