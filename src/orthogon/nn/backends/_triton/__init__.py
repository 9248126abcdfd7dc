"""GPU kernels. Importing any of these modules imports Triton, so it waits for a tensor to run."""
