"""jsonata-python. It is slow to import, so nothing loads this module before it is needed."""

import sys

# Importing it raises the recursion limit for the whole process, and deep JSON would then overflow a stack.
_usual_limit = sys.getrecursionlimit()
import jsonata  # noqa: E402

sys.setrecursionlimit(_usual_limit)

__all__ = ["NULL", "jsonata"]

NULL = jsonata.Utils.NULL_VALUE
"""JSON's null. To the library, None is no value at all."""
