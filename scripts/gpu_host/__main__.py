"""Measures what a GPU really does, and runs graphstep on it. Each step leaves one archive in OUTPUT."""

import argparse
import os
import re
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

from gpu_host import ROOT, Row, build
from gpu_host.environment import SOURCE_PATHS, environment_with
from gpu_host.pool import Job, Pool, Worker, WorkerLost
from gpu_host.results import StepResults, machine_title
from gpu_host.steps import STEPS, Step

PACK_INTERVAL_S = 10
MOST_WORKERS = 12


def step_with_limit(text: str) -> tuple[Step, float]:
    name, _, seconds = text.partition(":")
    if name not in STEPS or not re.fullmatch(r"([1-9]\d*)?", seconds):
        raise argparse.ArgumentTypeError(
            f"{text} is not STEP or STEP:SECONDS; the steps are {', '.join(STEPS)}"
        )
    return STEPS[name], float(seconds or STEPS[name].seconds)


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="on_gpu_host.sh", description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    limits = ", ".join(f"{step.name}:{step.seconds:g}" for step in STEPS.values())
    parser.add_argument(
        "steps", nargs="*", type=step_with_limit, metavar="STEP[:SECONDS]", help=f"by default {limits}"
    )
    parser.add_argument(
        "--earlier",
        action="append",
        default=[],
        type=existing_file,
        metavar="ARCHIVE",
        help="from an earlier command: build.zip gives the product, and any other lets its step go on",
    )
    parser.add_argument(
        "--only", default="", type=re.compile, metavar="REGEX", help="run only the JOB/TASK names that match"
    )
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the GPU")
    return parser.parse_intermixed_args()


def describe_machine(python: str) -> Row:
    worker = Worker(python, environment_with(*SOURCE_PATHS), ROOT)
    try:
        return dict(
            next(worker.ask({"function": "gpu_host.measure.machine:measure", "task": ""}, 120))["row"]
        )
    except WorkerLost as lost:
        return {"error": str(lost)}
    finally:
        worker.kill()


class RunningStep:
    """A step under way on a thread of its own."""

    def __init__(
        self, step: Step, seconds: float, results: StepResults, options: argparse.Namespace, cores: int
    ) -> None:
        self.results, self._step, self._options, self._cores = results, step, options, cores
        self._began, self._seconds = time.monotonic(), seconds
        self._pool = Pool(results, self._start_worker, 1 if step.alone else min(cores, MOST_WORKERS))
        jobs = step.jobs
        if any(job.needs_product for job in jobs) and (
            problem := build.install_product([*options.output.glob("*build.zip"), *options.earlier])
        ):
            results.manifest["skipped"] = {job.name: problem for job in jobs if job.needs_product}
            jobs = [job for job in jobs if not job.needs_product]
        self.thread = threading.Thread(target=self._run, args=(jobs,))
        self.thread.start()

    def _run(self, jobs: list[Job]) -> None:
        self._pool.run(jobs, lambda name: self._step.name == "build" or bool(self._options.only.search(name)))
        if not self._pool.stopped:
            self.results.manifest["state"] = "finished"

    def _start_worker(self, job: Job) -> Worker:
        paths = SOURCE_PATHS + (list(build.product_paths().items()) if job.needs_product else [])
        environment = environment_with(*paths) | {
            "GRAPHSTEP_PYTHON": self._options.python,
            "GRAPHSTEP_REQUIRE_GPU": "1",
            "GRAPHSTEP_CUDA": "ON" if self.results.manifest["machine"]["cuda"] else "OFF",
            "CMAKE_BUILD_PARALLEL_LEVEL": str(self._cores),
        }
        python = sys.executable if job.name == "build" else self._options.python
        return Worker(python, environment, self.results.folder)

    def stop(self, why: str) -> None:
        if self.thread.is_alive() and not self._pool.stopped:
            self.results.manifest["state"] = why
            self._pool.stop()

    def seconds_left(self) -> float:
        return self._began + self._seconds - time.monotonic()

    def save(self) -> None:
        self.results.manifest["seconds"] = round(time.monotonic() - self._began)
        self.results.pack()

    def report(self) -> bool:
        """Prints how the step went, and says whether all of it ran and nothing failed."""
        manifest = self.results.manifest
        size = self.results.archive.stat().st_size
        print(f"== {self.results.archive.name}: {manifest['state']}, {manifest['seconds']} s, {size} bytes")
        went_well = manifest["state"] == "finished" and "skipped" not in manifest
        for job in dict.fromkeys(job.name for job in self._step.jobs):
            rows = self.results.rows(job)
            failed = [row for row in rows if row.get("error")]
            went_well = went_well and not failed
            print(f"   {job}: {len(rows)} results, {len(failed)} with an error")
            if problem := manifest.get("skipped", {}).get(job):
                print(f"     skipped, since {problem}")
            for row in failed[:3]:
                print(f"     {row['id']}: {row['error'].strip().splitlines()[-1][:200]}")
        sys.stdout.flush()
        return went_well


def wait_for(steps: list[RunningStep], interrupted: threading.Event) -> bool:
    """Saves the steps' results as they come, since the host may kill this process without warning."""
    went_well, next_save = True, 0.0
    while steps:
        due = time.monotonic() >= next_save
        for step in steps.copy():
            if interrupted.is_set() or step.seconds_left() <= 0:
                step.stop("interrupted" if interrupted.is_set() else "out of time")
            ended = not step.thread.is_alive()
            if ended or due:
                step.save()
            if ended:
                went_well &= step.report()
                steps.remove(step)
        next_save = time.monotonic() + PACK_INTERVAL_S if due else next_save
        time.sleep(0.1)
    return went_well


def main() -> int:
    options = parse_arguments()
    limits = {step.name: seconds for step, seconds in options.steps or map(step_with_limit, STEPS)}
    options.output.mkdir(parents=True, exist_ok=True)
    machine = describe_machine(options.python)
    if "error" in machine:
        print(f"Nothing was run, since PyTorch cannot use a GPU:\n{machine['error']}", file=sys.stderr)
        return 2
    print(machine_title(machine))

    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: interrupted.set())
    went_well = True
    with tempfile.TemporaryDirectory() as work_folder:
        for group in (["truth", "build"], ["product"], ["fixtures"], ["timings"]):
            names = [name for name in group if name in limits and not interrupted.is_set()]
            steps = []
            for name in names:
                results = StepResults(name, machine, Path(work_folder), options.output)
                # A step also goes on from its own archive in OUTPUT, which it would otherwise overwrite.
                earlier = [*options.earlier, *options.output.glob("*.zip")]
                results.continue_from(earlier if name != "build" else [])
                cores = max(len(os.sched_getaffinity(0)) // len(names), 1)
                steps.append(RunningStep(STEPS[name], limits[name], results, options, cores))
            went_well &= wait_for(steps, interrupted)
    return 0 if went_well else 1


if __name__ == "__main__":
    sys.exit(main())
