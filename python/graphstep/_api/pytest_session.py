"""`pytest --graphstep`: failing each test that causes an error."""

import re
import shlex
import traceback
import unittest.case
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from graphstep._api.watcher import Watcher, WatchError
from graphstep._errors import FAILED_CAPTURE

_REFUSAL_CONTEXTS = (type(pytest.raises(Exception)), vars(unittest.case)["_AssertRaisesContext"])


class GraphstepWarning(pytest.PytestWarning):
    """A finding that is no error, or a part of a test that could not be checked."""


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _text_of(finding: dict[str, Any]) -> str:
    replay = f"@replay-{finding['replay']}" if finding["replay"] and finding["is_kept"] else ""
    where = f"\n    Capture: {finding['capture']}{replay}" if finding["capture"] else ""
    return f"{finding['text'].rstrip()}{where}"


class WatchedSession:
    def __init__(self, config: pytest.Config) -> None:
        try:
            self._watcher = Watcher("pytest", shlex.split(config.known_args_namespace.graphstep_options))
        except (WatchError, ValueError) as error:
            hint = "; start pytest as graphstep run -- pytest --graphstep" if "imported" in str(error) else ""
            raise pytest.UsageError(f"--graphstep: {error}{hint}") from None
        self._summary, self._has_xfail = "", False
        self._patches = pytest.MonkeyPatch()
        config.add_cleanup(self._patches.undo)
        config.add_cleanup(self._finish)
        for context in _REFUSAL_CONTEXTS:
            self._patches.setattr(context, "__exit__", self._noting_expected(context.__exit__))

    def _finish(self) -> None:
        self._watcher.finish()

    def _noting_expected(self, original: Any) -> Any:
        def leave(context: Any, kind: Any, error: BaseException | None, stack: Any) -> Any:
            __tracebackhide__ = True
            errors = list(_chain(error))
            captures = [vars(one)[FAILED_CAPTURE] for one in errors if FAILED_CAPTURE in vars(one)]
            frames = [
                (frame.f_code.co_filename, line)
                for one in errors
                if isinstance(one, RuntimeError)
                for frame, line in traceback.walk_tb(one.__traceback__)
            ]
            is_expected = original(context, kind, error, stack)
            if is_expected and (captures or frames):
                self._watcher.tell("expected", captures=captures, frames=frames)
            return is_expected

        return leave

    def _phase(self, item: pytest.Item) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        self._watcher.begin(item.nodeid)
        try:
            result = yield
        except BaseException as error:
            # CUDA's own error seldom names the cause.
            if isinstance(error, Exception) and (text := self._errors(item)):
                error.add_note(f"\ngraphstep found:\n\n{text}")
            raise
        if text := self._errors(item):
            pytest.fail(text, pytrace=False)
        return result

    def _errors(self, item: pytest.Item) -> str:
        findings = self._watcher.new_findings()
        for finding in findings:
            if finding["severity"] == "warning":
                item.warn(GraphstepWarning(_text_of(finding)))
        return "\n\n".join(_text_of(finding) for finding in findings if finding["severity"] == "error")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self._phase(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self._phase(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, Any]:
        try:
            return (yield from self._phase(item))
        finally:
            self._watcher.begin("")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_xfail |= hasattr(report, "wasxfail")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """An error that came from no test, as in a module's import, fails the session."""
        if hasattr(session.config, "workerinput"):
            self._watcher.stop_watching()
        if not self._watcher.has_own_run:
            return
        self._watcher.stop_watching()
        outside = [one for one in self._watcher.new_findings(asks_anyway=True) if one["severity"] != "note"]
        status, text = self._watcher.finish()
        messages = [line for line in text.splitlines() if re.match("graphstep: (?!saved )", line)]
        summary = "\n".join([*map(_text_of, outside), *messages, ""])
        self._summary = summary.replace("the program exited with status 0; ", "")
        # An xfail test's errors count in the run's status.
        is_explained = status == 1 and self._has_xfail and all(one["severity"] != "error" for one in outside)
        if status not in (0, 4) and not is_explained and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus, self._summary = pytest.ExitCode.TESTS_FAILED, text

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("graphstep")
            terminalreporter.write(self._summary)
