"""How a peer spends a budget of CPU seconds."""

import math
import time

WARMUP, CHECKS = 0.05, 10


class Budget:
    """Gives a peer our schedule for the learning rate, and keeps its best state on validation data.

    `error` and `state` return the model's present ones. Checks take at most a tenth of the time.
    """

    def __init__(self, seconds, error, state):
        self._seconds, self._error, self._state = seconds, error, state
        start = time.process_time()
        self.validation, self.best = error(), state()
        self._start = time.process_time()
        self._checks = max(1, min(CHECKS, int(0.1 * seconds / (self._start - start + 1e-9))))
        self._done, self.spent = 0, 0.0

    def rate(self):
        """The share of the peak rate: it rises for 5 % of the time, and then falls to zero."""
        used = (time.process_time() - self._start) / self._seconds
        return max(0.0, min(used / WARMUP, (1 - used) / (1 - WARMUP)))

    def is_over(self):
        """Call it after each step."""
        self.spent = time.process_time() - self._start
        if (due := math.floor(self._checks * self.spent / self._seconds)) > self._done:
            self._done = due
            if (error := self._error()) < self.validation:
                self.validation, self.best = error, self._state()
        return self.spent >= self._seconds
