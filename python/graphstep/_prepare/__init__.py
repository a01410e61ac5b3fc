"""`graphstep.prepare`."""
