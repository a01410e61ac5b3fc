"""The files that hold what a machine may lack: their makers' own on the package index, or conda-forge's."""

from typing import NamedTuple


class Pin(NamedTuple):
    requirement: str
    # The part of the archive that is unpacked. In a source package, it is counted from the top folder.
    folder: str
    # One for each processor, if the files differ.
    sha256: tuple[str, ...]
    is_source_package: bool = False


PINS = {
    "cmake": Pin(
        "cmake==4.5.1",
        "cmake/data",
        (
            "05f9049726eea26e73392069898c454035e0e27b81a0b17bbaab92250e38fe08",
            "6254189b778313382cc47450733602c4d9865e618a643a675277ac94f62fc300",
        ),
    ),
    "ninja": Pin(
        "ninja==1.13.2",
        "ninja-1.13.2.data/scripts",
        (
            "65a24341b5ac09fcadcc37082660be40a94174e51a937fabf6e2cae26225fa2c",
            "d775a5e43e9088f507a6250d57fcf5678eb31268c545feb5064ffeee33735622",
        ),
    ),
    "scikit_build_core": Pin(
        "scikit-build-core==1.2.1", "", ("e90df8cb74c7e5a8419f3228bc89001a93ec4d51e7f39c7170f2e28e76e2e998",)
    ),
    "packaging": Pin(
        "packaging==26.4", "", ("81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2",)
    ),
    "pathspec": Pin(
        "pathspec==1.1.1", "", ("a00ce642f577bf7f473932318056212bc4f8bfdf53128c78bbd5af0b9b20b189",)
    ),
    "pybind11": Pin(
        "pybind11==3.1.0",
        "pybind11/include",
        ("b8488090f8acffbcb6b5d6a85571a6827a0a2981ffb75e5a0b27b87c4a6b7dd0",),
    ),
    # simdjson 5.0.2, in its makers' Python binding.
    "simdjson": Pin(
        "fastsimdjson==0.8.0",
        "vendor",
        ("df415e19cec497fc495ead9ee82b9527ff0335dde2fa54eeb6f6a7a60a7b11f6",),
        is_source_package=True,
    ),
    # The conda project's library, which finds conda-forge and unpacks its packages.
    "rattler": Pin(
        "py-rattler==0.30.0", "", ("01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d",)
    ),
}


class CondaPin(NamedTuple):
    # In conda-forge's folder for x86-64.
    file: str
    sha256: str


CONDA_PINS = {
    # Of these only the headers are used, so that they fit any C++ library.
    "spdlog": CondaPin(
        "spdlog-1.17.0-hb6aa676_2.conda", "5fca627690d56c6f87a9dabafceee54cb75d7da392309bb080333948c048365a"
    ),
    "fmt": CondaPin(
        "fmt-12.1.0-h76c4fd7_1.conda", "25d14a197601fdd616f2e501431b52887e69b31e7defbc1679381d718357ceb7"
    ),
    "nlohmann_json": CondaPin(
        "nlohmann_json-3.12.0-h54a6638_2.conda",
        "8f8b554c74b032b3e63a8828fb0ecc7ae4f5c5a6bd0afcf75423d5ff79290cb0",
    ),
    "CLI11": CondaPin(
        "cli11-2.7.2-h54a6638_1.conda", "0520c8c4c7746e80ec53972a363e74cfc10914e0026432b32eb2ddf19f7c7ae8"
    ),
    "xxhash": CondaPin(
        "xxhash-0.8.3-hec8ed23_1.conda", "540cf88e742b381244cbfdd2918cd5ed7523c1b0cc2945f3bb63620095c10e50"
    ),
    # This is the last SQLite that needs no ICU.
    "sqlite": CondaPin(
        "libsqlite-3.50.4-h0c1763c_0.conda",
        "6d9c32fc369af5a84875725f7ddfbfc2ace795c28f246dc70055a79f9b2003da",
    ),
    "zlib_ng": CondaPin(
        "zlib-ng-2.3.3-hceb46e0_1.conda", "ea4e50c465d70236408cb0bfe0115609fd14db1adcd8bd30d8918e0291f8a75f"
    ),
    "patchelf": CondaPin(
        "patchelf-0.17.2-h58526e2_0.conda", "eb355ac225be2f698e19dba4dcab7cb0748225677a9799e9cc8e4cadc3cb738f"
    ),
}
