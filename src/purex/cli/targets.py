"""Which files a command may write. `Result.report` follows the same rules."""

from purex.report.targets import (
    check_place,
    check_replaceable,
    not_ours,
    present_content,
    save_output,
)

__all__ = ["check_place", "check_replaceable", "not_ours", "present_content", "save_output"]
