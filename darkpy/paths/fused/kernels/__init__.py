"""The kernels. Each is a frozen record of shapes and tile sizes that can write itself as LLVM IR."""
