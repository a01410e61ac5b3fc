"""`check`, `assert_replayable` and `open`, and what serves pytest and notebooks."""
