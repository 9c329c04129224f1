import pytest

from tests.monitor.offline import Offline


@pytest.fixture
def offline(tmp_path):
    """Open the test's one state with the given options, after a crash of whoever had it."""
    opened = []

    def start(**options):
        while opened:
            opened.pop().crash()
        opened.append(Offline(tmp_path, **options))
        return opened[0]

    yield start
    for monitor in opened:
        monitor.crash()
