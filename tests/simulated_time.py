"""An asyncio loop whose clock jumps to the next timer, so that waiting takes no time."""

import asyncio
import selectors


class _Selector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise RuntimeError("Every task waits, and no timer is set.")
        self.now += timeout
        return super().select(0)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Selector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


def run_in_simulated_time(coroutine):
    """What the coroutine returns, and the seconds that it took."""
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(coroutine), runner.get_loop().time()
