"""Running a schedule in the foreground."""


def run_schedule(terminal, *extra, **limits):
    """Run `harness schedule run` to its end, with next to no wait between ticks."""
    return terminal.harness(*terminal.schedule("run", "--no-sandbox", *extra, every="0.01s", **limits))
