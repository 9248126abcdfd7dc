"""GPU kernels. These modules import Triton, so they are imported only when a tensor needs them."""
