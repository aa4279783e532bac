"""Process-wide handling of closed standard streams and of termination signals, for the command line only."""

import errno
import io
import os
import signal
import sys
from collections.abc import Buffer
from types import FrameType
from typing import NoReturn, TextIO

from topicweave.io.scratch import remove_scratch_directories

_TERMINATION_SIGNALS = [member for member in signal.Signals if member.name in ("SIGTERM", "SIGHUP")]
_received_signals: list[int] = []


class _DisconnectableWriter(io.BufferedIOBase):
    """A binary stream that discards its output once the reader of ``stream`` has disconnected."""

    def __init__(self, stream: TextIO, *, ignore_all_errors: bool) -> None:
        self._stream, self._ignore_all_errors = stream, ignore_all_errors
        self._is_terminal = stream.isatty()
        self.name, self.is_disconnected = stream.name, False

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._is_terminal

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, data: Buffer, /) -> int:
        if not self.is_disconnected:
            try:
                self._stream.buffer.write(data)
                self._stream.buffer.flush()
            except OSError as error:
                is_hangup = self._is_terminal and error.errno == errno.EIO
                if not (self._ignore_all_errors or is_hangup or isinstance(error, ConnectionError)):
                    raise
                self.is_disconnected = True
        return memoryview(data).nbytes


def protect_standard_streams() -> None:
    """Let a command finish its files when nothing reads stdout or stderr.

    Other errors on stdout, such as a full disk, still raise, because a result would be incomplete.
    """
    for name in ("stdout", "stderr"):
        # Python sets a stream to None if its descriptor is closed at startup.
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: PTH123, SIM115
        writer = _DisconnectableWriter(stream, ignore_all_errors=name == "stderr")
        setattr(sys, name, io.TextIOWrapper(writer, stream.encoding, stream.errors, line_buffering=True))


def is_stdout_disconnected() -> bool:
    writer: object = sys.stdout.buffer
    return isinstance(writer, _DisconnectableWriter) and writer.is_disconnected


def install_signal_handlers() -> None:
    """Make SIGTERM and SIGHUP unwind the stack as Ctrl-C does, which removes temporary files."""
    for signal_number in _TERMINATION_SIGNALS:
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # nohup ignores SIGHUP.
            signal.signal(signal_number, _raise_interrupt)


def exit_process(status: int) -> NoReturn:
    """Remove scratch directories, then exit with ``status``, or by the termination signal if one arrived."""
    for signal_number in _TERMINATION_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    remove_scratch_directories()
    if _received_signals:
        signal.signal(_received_signals[0], signal.SIG_DFL)
        signal.raise_signal(_received_signals[0])
        status = 128 + _received_signals[0]  # PID 1 of a container survives its own signal.
    # Every file is closed by now. An orderly exit would wait for running kernels, and unload for 0.2 s.
    os._exit(status)


def _raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
    _received_signals.append(signal_number)
    # A closing terminal sends SIGHUP twice, and the second must not abort the cleanup.
    if not isinstance(sys.exception(), KeyboardInterrupt):
        raise KeyboardInterrupt
