"""What the warden itself does to confine a job on Linux, which is the whole of the Landlock sandbox.

The warden loads this package by path, so its imports are relative. Every step waits for them, so they are
few, and of the standard library alone.
"""
