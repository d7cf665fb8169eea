"""One script for each contender."""
