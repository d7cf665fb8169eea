"""The names that the `harness` package exports."""

import subprocess
import sys

import harness


def test_every_public_name_is_there_and_none_is_imported_until_it_is_used():
    assert all(getattr(harness, name).__name__ == name for name in harness.__all__)
    check = "import harness, sys; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], env={}).returncode == 0
