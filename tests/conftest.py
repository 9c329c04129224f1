import sys
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.brokers"]
pytest.register_assert_rewrite("tests.catalogue")

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

ENGINE = Path(__file__).parent.parent / "streammetrics"


def pytest_addoption(parser):
    parser.addoption("--uncompiled", action="store_true", help="run the engine from its source")
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_configure(config):
    if config.getoption("--uncompiled"):
        for folder in map(str, ENGINE.iterdir()):
            sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, [".py"]))


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_collection_modifyitems(config, items):
    if config.getoption("--uncompiled"):
        items[:] = [item for item in items if not item.get_closest_marker("compiled")]
