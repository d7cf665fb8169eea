"""Turning views into the blocks of a page: what a report says, in which words, and in what order."""
