"""Running a task again and again, under one total."""
