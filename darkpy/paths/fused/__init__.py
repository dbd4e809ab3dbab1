"""The fused path: a graph becomes a plan of generated vector kernels over one arena of memory.

`plan` chooses kernels and places tensors, `kernels` write their code through the vector layer in `ir`, and
`runtime` compiles and runs it. Only `runtime` needs LLVM. docs/architecture.md has a glossary.
"""
