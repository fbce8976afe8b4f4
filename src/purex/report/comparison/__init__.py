"""Several sampling rules and values of δ on one problem."""

from purex.report.comparison.result import Comparison
from purex.report.comparison.running import compare, job_name
from purex.report.comparison.table import mean_and_error

__all__ = ["Comparison", "compare", "job_name", "mean_and_error"]
