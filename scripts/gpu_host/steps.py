"""What each step runs. Jobs are in order of worth, since a time limit cuts off the last."""

from dataclasses import dataclass
from typing import Any

from gpu_host.pool import Job


@dataclass(frozen=True)
class Step:
    name: str
    seconds: float
    jobs: list[Job]
    # One worker has the GPU to itself.
    alone: bool = False


def _job(name: str, module: str, tasks: str = "tasks", measure: str = "measure", **options: Any) -> Job:
    return Job(name, f"gpu_host.{module}:{tasks}", f"gpu_host.{module}:{measure}", **options)


def _ops(tasks: str) -> Job:
    return _job("ops", "measure.op_samples", tasks, fresh_process=False, row_timeout_s=60)


def _product(name: str, **options: Any) -> Job:
    return _job(name, "measure.product", f"list_{name}", f"run_{name}", needs_product=True, **options)


RULES = _job("rules", "measure.stream_rules", row_timeout_s=60)
RECOVERIES = _job("recoveries", "measure.recoveries", row_timeout_s=60)

STEPS = {
    step.name: step
    for step in [
        Step(
            "truth",
            510,
            [
                _ops("first_tasks"),
                RULES,
                RECOVERIES,
                _job("cases", "measure.cases"),
                _job("programs", "measure.programs"),
                _job("noise", "measure.gradient_noise"),
                _ops("later_tasks"),
            ],
        ),
        Step("build", 510, [_job("build", "build", row_timeout_s=24 * 3600)], alone=True),
        Step(
            "product",
            420,
            [
                _product("doctor"),
                _product("captures", fresh_process=False),
                _product("tests", fresh_process=False, row_timeout_s=200),
                _product("checks", fresh_process=False),
                _product("runs", fresh_process=False),
            ],
        ),
        Step("fixtures", 120, [_job("fixtures", "measure.fixtures"), _product("node_stops")]),
        Step(
            "timings",
            400,
            [
                _job("timings", "measure.timings", "prepared_tasks", needs_product=True, row_timeout_s=150),
                _job("timings", "measure.timings", "compiled_tasks", row_timeout_s=300),
            ],
            alone=True,
        ),
    ]
}
