"""The errors that callers may want to catch. Each is a `ValueError`."""


class InvalidSample(ValueError):
    """A sample was refused, and the metric is as it was.

    `reason` says why. `index` is the sample's position in its batch, or `None` outside a batch.
    """

    def __init__(self, reason: str, index: int | None = None) -> None:
        super().__init__(reason, index)
        self.reason = reason
        self.index = index

    def __str__(self) -> str:
        return self.reason if self.index is None else f"index {self.index}: {self.reason}"


class MergeError(ValueError):
    """Two metrics cannot be combined; the message names what differs."""


class DecodeError(ValueError):
    """Stored bytes are cut short, damaged or from a newer version."""
