"""The codes of a cube's `status` variable."""

from enum import IntEnum

# A stored value: this entry in a cube's `notes` attribute marks an unfinished stopping rule.
UNFINISHED_NOTE = "INCOMPLETE: the study has not yet run until it is precise enough."
# Stored values: the message of a fit that ended its worker contains one of these.
EXIT_PREFIX = "The process exited with code"
SIGNAL_PREFIX = "The process was killed by"
TIMEOUT_PREFIX = "The fit exceeded the time limit of"


class Status(IntEnum):
    OK = 0
    WARNED = 1  # the fit issued a warning, and its values are stored
    FAILED = 2  # the fit raised an exception, or returned a value that is not finite
    MISSING = 3  # requested, but not yet computed
    ABSENT = 4  # never requested, or the cell has no input at this date
