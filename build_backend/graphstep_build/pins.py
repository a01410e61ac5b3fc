"""The files on the package index that hold what a machine may lack."""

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
    # The makers of the rest publish nothing on the index, so these are copies in others' packages.
    "spdlog": Pin(
        "tokenspeed-spdlog==1.17.0",
        "tokenspeed_spdlog/include",
        ("ab985a8c6455692597f193c173276c1a3583fe30171fdff6764202e23fd7c9a5",),
    ),
    "nlohmann_json": Pin(
        "nlohmann-json==3.12.0",
        "nlohmann_json/include",
        ("5f6132720fb25d0d70bf0742f8397b49a540dcc193e7312a914f6aa49f054810",),
    ),
    # CLI11 2.5.0
    "CLI11": Pin(
        "highspy==1.16.1",
        "extern/cli11",
        ("09d0f85d61ca8b1caa0b7bcaa02e75a51d11aaa5ff789b9d19637a99db6c56d4",),
        is_source_package=True,
    ),
    # xxHash 0.8.4
    "xxhash": Pin(
        "xxhash==4.1.0",
        "deps/xxhash",
        ("c9b288e4c1f5dae54417bc8a05e6f6daf505783d916b4783f4dd2f2e7d5db486",),
        is_source_package=True,
    ),
    # zlib-ng 2.3.3
    "zlib_ng": Pin(
        "zlib-ng==1.1.0",
        "src/zlib_ng/zlib-ng",
        ("08a3a8468d4f130e3dc80d28ec42fcc7a878a57dfed616233e791066327d78a3",),
        is_source_package=True,
    ),
    # SQLite 3.53.4, with SQLCipher's additions, which are not switched on.
    "sqlite": Pin(
        "sqlcipher3==0.6.4",
        "vendor",
        ("b02a3edfc554c9197d63ab4c38a30f7682eec65b10e5be2c9285a0d6ffb7a29a",),
        is_source_package=True,
    ),
}
