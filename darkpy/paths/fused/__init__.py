"""The fused path: a graph becomes a plan of generated vector kernels over one arena of memory.

Planning (`fusion`, `storage`, `choice`, `plan`) and generating (`vector`, `kernels`) are plain Python.
Only `compiler` needs LLVM. `engine`, `workspace` and `team` run the result.
"""
