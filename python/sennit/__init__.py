from ._core import Error as Error
