"""What harness costs beside its peers. docs/benchmarks.md has the method."""
