"""A monitor: it keeps the records, and derives its figures from them.

Users import `Monitor` from here. It adds the page and the sources to this package's work, so it
lives in `service`, and loads only when it is asked for.

Running
    settings, core         the options, and the running monitor with its thread
    maintenance            the background jobs that the thread runs between batches
    clock, disk_guard      surviving a wrong clock and a failing disk
    alerting               what is passed to `alerts`
From a message to the figures
    intake                 a source's batch becomes an entry of the journal
    checkpointer           the journal, checkpoints, and recovery after a crash
    state, assembly        entries become records, which are joined and counted
    archive, scoring       what the state file holds, and how today's options see it
    windows                the window's accumulators
    window_updater         where the window ends (see `maturity`), and rebuilding it
    history, filing        the stored periods, and keeping them and the total up to date
    health                 counts, rejections, and signs that the monitor is not working
    retention              removing old records
    reconfiguration        applying changed options
    migration              opening a folder of release 0.1.0
Reading
    status, api            what readers get, as objects and as JSON
    reader                 how they get it, with `counts`, `periods` and `caches`
Commands
    control, requests      the two ends of a command's request to a monitor
    importing, export      files in, and tables out (see `selection`)
    fleet                  several monitors' totals together
"""

from typing import TYPE_CHECKING

__all__ = ["Monitor"]

if TYPE_CHECKING:
    from ..service.embedded import Monitor
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ..service.embedded import Monitor

        return Monitor
