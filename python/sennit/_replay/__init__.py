"""`@graph`: walks the Python between loops, and replays what that proves."""
