"""Sennit's own arrays, and other libraries'."""

from . import watched as watched
