"""The kernels of the ops in `ir/dialects/pd_op/linalg`."""
