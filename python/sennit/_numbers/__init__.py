"""Numbers that are not known yet: in a kernel, and between loops."""

from . import operations as operations
