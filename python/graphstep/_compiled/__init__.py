"""Making ops of the kernels that Triton and Inductor compile, so that they are logged, recorded and replayed."""
