"""What the workers run. Only product.py and timings.py need a built graphstep."""
