"""Whether generated code can run in this process. Asking first turns a crash into a message."""

from importlib.util import find_spec

from darkpy.paths.forks import no_fork

NO_LLVMLITE = "needs llvmlite, which is not installed"
OLDEST_LLVM = 20  # the first to read the IR that kernels write
PROCESSORS = ("x86_64", "aarch64", "arm64")


@no_fork()
def why_not_fused() -> str | None:
    """The rest of a sentence that starts with "the fused path", or None if nothing is in its way."""
    if not find_spec("llvmlite"):
        return NO_LLVMLITE
    try:
        import llvmlite.binding as llvm

        from darkpy.paths.fused.runtime.compiler import in_llvm
    except (ImportError, OSError) as error:
        return f"cannot load llvmlite ({str(error.__context__ or error).splitlines()[0]})"
    if llvm.llvm_version_info[0] < OLDEST_LLVM:
        return f"needs a newer llvmlite, with LLVM {OLDEST_LLVM} or later"
    with in_llvm():
        if (processor := llvm.get_process_triple().partition("-")[0]) not in PROCESSORS:
            return f"has kernels for x86-64 and 64-bit ARM, and none for {processor}"
        try:
            llvm.check_jit_execution()
        except OSError:
            return (
                "generates code, which this process may not run (as under systemd's MemoryDenyWriteExecute)"
            )
    return None
