"""Quicker calls of inherited compiled methods."""

from types import MethodDescriptorType

import cython


def adopt(cls: type, *names: str) -> None:
    """Make compiled methods that a class inherits its own; they stay the same functions.

    CPython calls one directly only if the instance's exact class owns it, which saves a fifth of an
    update. It is not for users' subclasses, as it would change what their mixins override.
    """
    for name in names:
        method = getattr(cls, name)
        if isinstance(method, MethodDescriptorType) and method.__objclass__ is not cls:
            function = cython.cast(Descriptor, method).d_method  # type: ignore[name-defined]  # noqa: F821
            setattr(cls, name, PyDescr_NewMethod(cls, function))  # type: ignore[name-defined]  # noqa: F821
