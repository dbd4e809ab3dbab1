"""The fused path: a graph becomes a plan of generated vector kernels over one arena of memory.

Planning (`fusion`, `storage`, `steps`, `choice`, `chaining`, `plan`) and generating (`values`, `vector`,
`kernels`, `scheduler`) are plain Python. Only `compiler` needs LLVM. `engine`, `workspace` and `team` run it.
"""
