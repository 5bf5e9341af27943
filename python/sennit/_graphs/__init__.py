"""Recording many calls as one graph, and replaying it."""
