"""The compiler, CMake and Ninja for a target environment."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from graphstep_build import BuildError
from graphstep_build.fetch import fetch
from graphstep_build.target import Target

CPP20_PROBE = """
#include <ranges>
#include <span>
#if !defined(__clang__) && __GNUC__ < 12
#error older than GCC 12
#endif
static_assert(std::ranges::view<std::span<int>>);
"""
# Activating a conda environment sets these for its own compiler.
COMPILERS_VARIABLES = ["CC", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_ARGS"]
BYTES_PER_JOB = 3 << 30


def output_of(command: list[str], text: str = "") -> str | None:
    """None if the command fails."""
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def release_of(cpp_library: Path | None) -> int:
    """The N of a libstdc++'s newest symbol version, GLIBCXX_3.4.N, or 0 if that is unknown."""
    contents = cpp_library.read_bytes() if cpp_library and cpp_library.is_file() else b""
    return max(map(int, re.findall(rb"GLIBCXX_3\.4\.(\d+)", contents)), default=0)


def choose_compiler(target: Target) -> str:
    """The first whose C++ library is no newer than PyTorch's, since the engine must load beside that."""
    condas = target.prefix / f"bin/{platform.machine()}-conda-linux-gnu-g++"
    versioned = sorted(Path("/usr/bin").glob("g++-[0-9]*"), reverse=True)
    names = [os.environ.get("CXX"), condas, "c++", "g++", "/usr/bin/g++", *versioned, "clang++"]
    commands = [shlex.split(name) if isinstance(name, str) else [str(name)] for name in names if name]
    present = [command for command in commands if shutil.which(command[0])]
    probe = ["-std=c++20", "-fsyntax-only", "-x", "c++", "-"]
    too_new = []
    for command in present:
        if output_of([*command, *probe], CPP20_PROBE) is not None:
            own_library = Path(output_of([*command, "-print-file-name=libstdc++.so.6"]) or "")
            if not 0 < release_of(target.cpp_library) < release_of(own_library):
                return command_text(command)
            too_new.append(command)
    if too_new:
        # A compiler may be older than the library beside it. The build ends by loading the engine.
        print(f"graphstep: {too_new[0][0]} may be too new for {target.cpp_library}, which PyTorch loads")
        return command_text(too_new[0])
    tried = ", ".join(dict.fromkeys(command[0] for command in present))
    raise BuildError(
        (f"none of {tried} is a working C++20 compiler. " if tried else "there is no C++ compiler. ")
        + "Install GCC 12 or later (g++ on Debian and Ubuntu, gcc-c++ on Fedora, gxx on conda-forge), "
        "or name one in CXX."
    )


def command_text(command: list[str]) -> str:
    return " ".join([shutil.which(command[0]) or command[0], *command[1:]])


def find_tool(name: str, oldest: list[int], inside_pin: str, scratch: Path) -> str:
    program = shutil.which(name)
    version = re.search(r"(\d+)\.(\d+)", (program and output_of([program, "--version"])) or "")
    if program and version and [int(version[1]), int(version[2])] >= oldest:
        return program
    return str(fetch(name, scratch) / inside_pin)


def set_up(target: Target, scratch: Path) -> tuple[str, dict[str, str]]:
    """Sets this process's variables for a build. Returns CMake and the definitions to configure with."""
    compiler = choose_compiler(target)
    if (asked := os.environ.get("CXX")) and command_text(shlex.split(asked)) != compiler:
        print(f"graphstep: compiling with {compiler}, since {asked} cannot build an engine for this PyTorch")
        for name in COMPILERS_VARIABLES:
            os.environ.pop(name, None)
    os.environ["CXX"] = compiler
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    jobs = max(1, min(len(os.sched_getaffinity(0)), memory // BYTES_PER_JOB))
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(jobs))
    os.environ["CMAKE_GENERATOR"] = "Ninja"
    if (target.prefix / "conda-meta").is_dir():
        prefixes = [os.environ.get("CMAKE_PREFIX_PATH"), str(target.prefix)]
        os.environ["CMAKE_PREFIX_PATH"] = os.pathsep.join(filter(None, prefixes))
    ninja = find_tool("ninja", [1, 10], "ninja", scratch)
    os.environ["PATH"] += os.pathsep + os.path.dirname(ninja)
    return find_tool("cmake", [3, 25], "bin/cmake", scratch), {
        "Python_EXECUTABLE": target.python,
        "CMAKE_MAKE_PROGRAM": ninja,
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_RELEASE": "-O2 -DNDEBUG",
        "CMAKE_UNITY_BUILD": "ON",
        # As the tests' build groups the files, so that what compiled there compiles here.
        "CMAKE_UNITY_BUILD_BATCH_SIZE": "24",
    }
