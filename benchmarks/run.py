"""Runs every benchmark beside its peers. docs/performance.md describes the method."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import compiled_decode
import graphs
import keeping
import logs
import nsight_loading
import prepared
import recording
import scale
import stepping
import traces
import virtual_gpu

PEERS = {
    "torchlens": ["torchlens==2.36.1", "graphviz==0.21"],
    "hta": [
        "HolisticTraceAnalysis==0.5.0",
        "pandas==2.3.3",
        "plotly==7.3.0",
        "narwhals==2.31.0",
        "pydot==4.0.1",
        "pyparsing==3.3.4",
        "python-dateutil==2.9.0.post0",
        "six==1.17.0",
        "pytz==2025.2",
        "tzdata==2026.6",
    ],
}


def install_peer(folder: Path, module: str) -> None:
    """Into a folder of its own and with only the listed packages, so that the environment stays as pinned."""
    if not (folder / module).is_dir():
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
        subprocess.run([*command, *PEERS[module]], check=True)
    sys.path.append(str(folder))


def report_alignment() -> None:
    output = subprocess.run(
        ["alignment_benchmark", "--benchmark_format=json"], check=True, capture_output=True
    )
    times = {entry["name"]: entry["real_time"] for entry in json.loads(output.stdout)["benchmarks"]}
    print("\nAligning two runs, over sorting their keys")
    for name, nanoseconds in times.items():
        if name.startswith("aligning"):
            _, shape, size = name.split("/")
            ratio = nanoseconds / times[f"sorting/{size}"]
            print(f"  {shape:14} {int(size):>9,} ops a side {ratio:6.1f}x  ({nanoseconds / 1e6:.0f} ms)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="where to keep the peers' packages")
    parser.add_argument(
        "--only",
        choices=[
            "recording",
            "prepared",
            "alignment",
            "stepping",
            "scrolling",
            "graphs",
            "traces",
            "frames",
            "scale",
            "logs",
            "keeping",
            "virtual-gpu",
        ],
    )
    arguments = parser.parse_args()
    if arguments.only in (None, "recording"):
        install_peer(arguments.peers, "torchlens")
        recording.report()
    if arguments.only in (None, "prepared"):
        prepared.report()
    if arguments.only in (None, "alignment"):
        report_alignment()
    if arguments.only in (None, "stepping"):
        stepping.report()
    if arguments.only in (None, "graphs"):
        graphs.report()
    if arguments.only in (None, "traces"):
        install_peer(arguments.peers, "hta")
        traces.report()
        nsight_loading.report()
    if arguments.only in (None, "scale"):
        scale.report()
    if arguments.only in (None, "logs"):
        logs.report(arguments.peers)
    if arguments.only in (None, "keeping"):
        keeping.report()
    if arguments.only in (None, "virtual-gpu"):
        virtual_gpu.report()
        compiled_decode.report()
    for name in ("scrolling", "frames"):
        if arguments.only in (None, name):
            sys.stdout.flush()
            subprocess.run([f"{name}_benchmark"], check=True, stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
