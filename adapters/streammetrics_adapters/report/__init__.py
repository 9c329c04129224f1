"""What there is to show, and its forms: the page, the HTML report, JSON and CSV."""

from typing import TYPE_CHECKING

__all__ = ["html_report"]

if TYPE_CHECKING:
    from .html import html_report
else:

    def __getattr__(name):
        # A command that prints JSON passes through here, and has no use for the charts.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .html import html_report

        return html_report
