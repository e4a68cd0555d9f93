"""The errors that reach a user as one message, without a traceback."""


class MnobenchError(Exception):
    """Base of every error that mnobench raises on purpose."""


class InputError(MnobenchError, ValueError):
    """A suite, setting or data file is wrong. Say where, and what was expected."""


class NotApplicable(MnobenchError):
    """A model, bound or metric does not apply here. Recorded as a skip with this reason."""


class NumericalError(MnobenchError):
    """Training diverged, or a solver lost accuracy. Recorded as a failed cell."""
