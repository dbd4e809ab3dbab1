"""The vector layer, in which kernels write LLVM IR by running Python."""
