"""The parts of `sennit.comm`."""
