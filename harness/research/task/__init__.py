"""Tasks: the program to improve, and how it is scored."""
