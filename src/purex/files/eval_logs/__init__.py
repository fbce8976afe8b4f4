"""The logs of lm-evaluation-harness and Inspect, read as records of a model, an item and a score.

- `finding` finds the logs among files and folders, and `harness` and `inspect_ai` read each kind.
- A log is a `Run` of one model on one task. `runs` says which arm each belongs to.
- `metrics` chooses each task's score, and `records` puts it all together.
"""

from purex.files.eval_logs.records import read_logs

__all__ = ["read_logs"]
