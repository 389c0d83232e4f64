"""Every error that piragua raises. A caller's mistake and a fault in the compiler are different classes."""


class Error(Exception):
    """The base of all our errors."""


class ShapeError(Error):
    """Shapes, element types or attributes do not fit together."""


class UnsupportedError(Error):
    """A valid program needs something that piragua lacks."""


class FormatError(Error):
    """A file or a text is not what it should be."""


class LimitError(UnsupportedError):
    """A program is larger, in some way, than `limits` allows."""


class WriteError(Error):
    """A file could not be written."""


class FeedError(Error):
    """A feed is missing, unknown or of the wrong type."""


class NotFoundError(Error, LookupError):
    """A fetch or a variable was asked for by a name that does not exist."""


class TracingError(Error):
    """A function under `to_static` did something that a program cannot record."""


class KernelError(Error):
    """An op failed on the data it was given, such as an index out of range."""


class CompilerError(Error):
    """The IR is malformed: a fault in piragua, or in IR that was put together by hand."""


class AccuracyError(Error):
    """A compiled kernel differs from the library kernels by more than rounding explains: a fault in piragua."""


class DeviceError(Error):
    """A GPU was asked for that is not there, or it failed."""
