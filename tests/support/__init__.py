"""Real peers and small helpers that the tests share."""

from tests.support.objects import data_set_bytes, make_object
from tests.support.processes import free_port, program, wait_until

__all__ = ["data_set_bytes", "free_port", "make_object", "program", "wait_until"]
