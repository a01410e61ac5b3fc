"""Runs jobs in worker processes, and replaces those that crash, hang or poison their CUDA context."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpu_host import Row
from gpu_host.results import StepResults


@dataclass(frozen=True)
class Job:
    """Its rows go to NAME.jsonl. `tasks` and `measure` name functions as worker.py describes."""

    name: str
    tasks: str
    measure: str
    row_timeout_s: float = 120
    fresh_process: bool = True
    needs_product: bool = False


class WorkerLost(Exception):
    """The worker crashed, hung or was stopped. The text says which, and ends with its last output."""


class Worker:
    def __init__(self, python: str, environment: dict[str, str], folder: Path) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [python, "-m", "gpu_host.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            text=True,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put("")

    def ask(self, request: Row, timeout_s: float) -> Iterator[Row]:
        """Yields the answers to one request, each of which must come within the timeout."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), json.dumps(request).encode() + b"\n")
        while True:
            try:
                line = self._lines.get(timeout=timeout_s)
            except queue.Empty:
                raise self._lost(f"no result within {timeout_s:g} s") from None
            if not line.endswith("\n"):
                raise self._lost(f"the process ended with status {self._process.wait()}")
            if "finished" in (answer := json.loads(line)):
                return
            yield answer

    def _lost(self, why: str) -> WorkerLost:
        self.kill()
        self._output.seek(0)
        return WorkerLost(f"{why}\n{self._output.read()[-2000:].decode(errors='replace')}".strip())

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)


class Pool:
    """Hands out the jobs' tasks in order, so that a time limit costs the last ones only."""

    def __init__(self, results: StepResults, start_worker: Callable[[Job], Worker], size: int) -> None:
        self._results, self._start_worker, self._size = results, start_worker, size
        self._workers: set[Worker] = set()
        self._lock = threading.Lock()
        self.stopped = False

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            for worker in self._workers:
                worker.kill()

    def run(self, jobs: list[Job], chosen: Callable[[str], bool]) -> None:
        """Runs the tasks for which `chosen("JOB/TASK")` holds, apart from what the results have already."""
        waiting: queue.SimpleQueue[tuple[Job, str, list[str]] | None] = queue.SimpleQueue()
        with ThreadPoolExecutor(self._size) as working, ThreadPoolExecutor(2) as listing:
            threads = [working.submit(self._work, waiting) for _ in range(self._size)]
            try:
                for job, tasks in zip(jobs, listing.map(self._list_tasks, jobs), strict=True):
                    done = [row["id"] for row in self._results.rows(job.name)]
                    for task in tasks:
                        if chosen(f"{job.name}/{task}") and task not in done:
                            waiting.put((job, task, [name for name in done if name.startswith(task)]))
            finally:
                for _ in threads:
                    waiting.put(None)
            for thread in threads:
                thread.result()

    @contextlib.contextmanager
    def _worker(self, job: Job) -> Iterator[Worker]:
        with self._lock:
            if self.stopped:
                raise WorkerLost("the step was stopped")
            worker = self._start_worker(job)
            self._workers.add(worker)
        try:
            yield worker
        finally:
            with self._lock:
                self._workers.remove(worker)
                worker.kill()

    def _note(self, job: Job, row: Row) -> None:
        # What the time limit cuts off is not a result, and a later run measures it again.
        if not self.stopped:
            self._results.append(job.name, row)

    def _list_tasks(self, job: Job) -> list[str]:
        try:
            with self._worker(job) as worker:
                answer = next(worker.ask({"function": job.tasks}, job.row_timeout_s))
        except WorkerLost as lost:
            answer = {"row": {"id": job.tasks, "error": str(lost)}}
        if "row" in answer:
            self._note(job, answer["row"])
        return list(answer.get("tasks", []))

    def _work(self, waiting: "queue.SimpleQueue[tuple[Job, str, list[str]] | None]") -> None:
        entry = waiting.get()
        while entry and not self.stopped:
            job = entry[0]
            with contextlib.suppress(WorkerLost), self._worker(job) as worker:
                usable = True
                while usable and entry and entry[0].measure == job.measure:
                    finished, usable = self._measure(worker, *entry)
                    entry = waiting.get() if finished else entry

    def _measure(self, worker: Worker, job: Job, task: str, done: list[str]) -> tuple[bool, bool]:
        """Says whether the task is finished, and whether the worker can take another."""
        current: str | None = None
        try:
            for answer in worker.ask(
                {"function": job.measure, "task": task, "done": done}, job.row_timeout_s
            ):
                if "poisoned" in answer:
                    return task in done, False
                current = answer.get("begin")
                if "row" in answer:
                    self._note(job, answer["row"])
                    done.append(answer["row"]["id"])
        except WorkerLost as lost:
            if task not in done:
                self._note(job, {"id": current or task, "error": str(lost)})
                done.append(current or task)
            return task in done, False
        return True, not job.fresh_process
