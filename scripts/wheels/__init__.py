"""Builds the binary wheel and the prebuilt engines, for `./dev wheel`."""
