"""Process groups for code that has no launcher, and what graphstep knows of any group."""
