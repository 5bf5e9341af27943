"""Runs a kernel's syntax tree on traced numbers. The library compiles what that records."""
