"""pytest loads this for every suite. Without `--graphstep` it does nothing, and imports nothing more."""

import importlib

import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("graphstep")
    group.addoption(
        "--graphstep",
        action="store_true",
        help="run CUDA tests with or without a GPU, and fail those that misuse CUDA graphs or streams",
    )
    group.addoption(
        "--graphstep-options",
        default="",
        metavar="WORDS",
        help='options of graphstep run, as in --graphstep-options="-o captures --update-baseline"',
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    """Before a conftest.py can import PyTorch."""
    given = early_config.known_args_namespace
    if given.graphstep:
        session = importlib.import_module("graphstep._api.pytest_session")
        early_config.pluginmanager.register(session.WatchedSession(early_config), "graphstep-session")
