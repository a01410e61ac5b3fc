"""The part of graphstep's engine that only Python can do. The `graphstep` command starts it."""
