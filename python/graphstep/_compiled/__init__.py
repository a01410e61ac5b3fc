"""Making ops of the kernels that Triton and Inductor compile, to log, record and replay them."""
