"""NumPy's array code, as loops. `_replay/` walks the source, and hands each operation over."""
