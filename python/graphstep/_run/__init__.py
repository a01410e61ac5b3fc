"""The part of `graphstep run` that lives in the user's program."""
