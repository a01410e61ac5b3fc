"""What starts the watching of a Python process."""
