"""Work that goes on unattended: schedules and background jobs.

A schedule runs one research task again and again, under one total budget. Each firing is a tick, which
resumes the schedule's unfinished run or starts a new one. A system timer fires the ticks, or else
`harness schedule run` does, in the foreground.
"""
