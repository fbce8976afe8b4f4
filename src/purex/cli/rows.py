"""The rows of a table, for `purex start`."""

from purex.analysis.rows import rows_in

__all__ = ["rows_in"]
