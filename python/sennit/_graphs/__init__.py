"""Recording many calls as one graph: `capture`, the builder, control flow and Python steps."""
