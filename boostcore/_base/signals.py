"""Tell an exception that a signal handler raised from one that the interrupted code raised."""

import inspect
import signal
import traceback
from types import FrameType


def is_from_signal_handler(error: BaseException) -> bool:
    """Python does not mark such an exception, so this looks for the handler's frame in its traceback."""
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(frame.f_code in handlers or _was_given_its_caller(frame) for frame in frames)


def _was_given_its_caller(frame: FrameType) -> bool:
    """A handler is passed the frame that it interrupts, which tells even one that is no longer installed."""
    names, rest, _, values = inspect.getargvalues(frame)
    arguments = [values.get(name) for name in names]
    if rest and isinstance(values.get(rest), tuple):
        arguments += values[rest]
    return frame.f_back is not None and any(argument is frame.f_back for argument in arguments)
