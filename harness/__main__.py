"""`python -m harness`, which installed timers call."""

from harness.cli.app import main

main()
