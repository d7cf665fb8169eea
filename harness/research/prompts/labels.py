"""The labels by which the rehearsal's stand-ins find things in a brief.

The templates write these, and `rehearsal/brief_reader.py` looks for them, so the two cannot drift apart.
"""

# Labels of data blocks. A file's label is followed by its path.
EDITABLE_FILE = "editable file "
READ_ONLY_FILE = "read-only file "
OLD_FILE = "the parent's version of "
DIFF = "diff from the parent"
PARTNER_CHANGE = "its own change"
FIRST_TRY = "your changes"
NEAR_MISS = "why it is not valid"
ATTEMPTS = "attempts"
LESSONS = "lessons"
MEASUREMENTS = "measurements"

# The starts of lines.
CASE_FORMAT_HEADING = "# How to write a counterexample"
LANE_COUNT = "Lanes at work: "
NAMED_FILES = "The editable files are too large to show at this place. The most relevant come first: "
OUTCOME = "  Outcome: "

# What stands between a measurement's name and its value.
EQUALS = " = "
