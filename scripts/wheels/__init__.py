"""Builds the binary wheel and the prebuilt engines. `./dev wheel` runs it, and docs/building.md describes it."""
