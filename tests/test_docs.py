"""Every example in the README, the docs and the docstrings runs, and every link leads somewhere."""

import doctest
import importlib
import pkgutil
import re
import shlex

import pytest
import typer

import streammetrics as sm
import streammetrics_adapters
from streammetrics_adapters.cli import application
from tests.pages import PAGES, ROOT, blocks, marked_blocks

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for code, test in marked_blocks(page, "python"):
        if test:
            assert page.name in (ROOT / test).read_text(), f"{test} does not read {page.name}"
        else:
            exec(compile(code, page.name, "exec"), names)


@each_page
def test_the_sessions_print_what_they_show(page):
    text = "\n".join(blocks(page, "pycon"))
    session = doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0)
    assert doctest.DocTestRunner().run(session).failed == 0


@each_page
def test_the_commands_have_the_flags_that_they_are_shown_with(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for name, rest in re.findall(r"\bstreammetrics ([a-z]+)(.*)", script):
        command = typer.main.get_command(application(name)).commands[name]
        known = {flag for parameter in command.params for flag in parameter.opts}
        words = shlex.split(rest.split(" | ")[0], comments=True)
        assert {word for word in words if word.startswith("--")} <= known


@each_page
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_docstrings_examples_run():
    results = [doctest.testmod(sm)] + [
        doctest.testmod(importlib.import_module(found.name))
        for package in (sm, streammetrics_adapters)
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 30


def test_the_reference_has_every_metric_and_key():
    reference = "".join(
        (ROOT / f"docs/{name}.md").read_text() for name in ("metrics", "windows", "comparing")
    )
    classes = [c for c in vars(sm).values() if isinstance(c, type) and issubclass(c, sm.Metric)]
    names = {c.__name__ for c in classes} - {"Metric", "Suite", "Wrapper"}
    names |= {*sm.Regression().members, *sm.Binary().members, *sm.Multiclass().members}
    assert names <= set(re.findall(r"\w+", reference))
