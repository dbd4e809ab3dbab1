"""Kernels to machine code through LLVM, and machine code to addresses that can be called."""

import logging
import marshal
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from darkpy.paths.forks import no_fork
from darkpy.paths.fused.ir.vector import Function
from darkpy.paths.fused.kernels.base import Kernel
from darkpy.paths.fused.runtime import cache as disk
from darkpy.paths.fused.runtime import scheduler
from darkpy.paths.fused.target import Target, describe

log = logging.getLogger("darkpy")
KERNELS_IN_MODULE = 8

_llvm_lock = threading.RLock()
_retired: list[Any] = []  # code that is no longer used; the next load frees it, under the lock


@contextmanager
def in_llvm() -> Iterator[None]:
    """Every use of LLVM is inside this block, so that a forked child never finds LLVM locked."""
    with no_fork(), _llvm_lock:
        yield


@cache
def host() -> Target:
    with in_llvm():
        triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
        target = describe(triple, llvm.get_host_cpu_name(), features)
    # LLVM does not say whether an ARM core has the dot product instructions, but NumPy does.
    if target.arm:
        simd = np.show_config(mode="dicts")["SIMD Extensions"]
        if "ASIMDDP" in simd.get("baseline", []) + simd.get("found", []):
            return target._replace(features=f"{features},+dotprod".lstrip(","))
    return target


def symbols(kernels: Sequence[Kernel]) -> dict[Kernel, str]:
    """The name of each kernel's function. Equal kernels share one."""
    distinct = enumerate(dict.fromkeys(kernels))
    return {kernel: "_".join([*(stage.family for stage in kernel.stages), str(i)]) for i, kernel in distinct}


def modules(kernels: Sequence[Kernel], target: Target) -> Iterator[str]:
    """The LLVM IR of the scheduler, and of the kernels a few at a time, so that LLVM needs little memory."""
    yield _text(scheduler.functions(target))
    named = list(symbols(kernels).items())
    for start in range(0, len(named), KERNELS_IN_MODULE):
        yield _text([kernel.function(symbol) for kernel, symbol in named[start : start + KERNELS_IN_MODULE]])


def object_files(kernels: Sequence[Kernel], target: Target) -> list[bytes]:
    with in_llvm():
        machine = _machine(target)
        return [machine.emit_object(_parsed(text, machine)) for text in modules(kernels, target)]


def assembly(kernels: Sequence[Kernel], target: Target) -> str:
    with in_llvm():
        machine = _machine(target)
        return "\n".join(machine.emit_assembly(_parsed(text, machine)) for text in modules(kernels, target))


def _text(functions: list[Function]) -> str:
    declarations = sorted({line for function in functions for line in function.declarations})
    return "\n".join([*declarations, *map(str, functions)])


def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    family = llvm.Target.from_triple(target.triple)
    # Higher levels of optimisation take a tenth longer, and make no kernel faster.
    return family.create_target_machine(target.cpu, target.features, opt=1, jit=True)


def _parsed(text: str, machine: Any) -> Any:
    module = llvm.parse_assembly(text)
    module.verify()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    # The kernels are written as they should run. They need only their variables put in registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


class Code:
    """Loaded machine code. Its addresses are good for as long as it lives."""

    def __init__(self, kernels: Sequence[Kernel], target: Target) -> None:
        named = symbols(kernels)
        key = disk.key(repr((named, target, llvm.llvm_version_info)))
        if (code := disk.read(key)) is None:
            later = "Later runs reuse them" if disk.usable() else "The cache folder cannot keep them"
            log.info("Compiling kernels for this processor. %s.", later)
            code = marshal.dumps(object_files(kernels, target))
            disk.write(key, code)
        with in_llvm():
            _retired.clear()
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(target))
            for file in marshal.loads(code):
                engine.add_object_file(llvm.ObjectFileRef.from_data(file))
            engine.finalize_object()
            address = engine.get_function_address
            self.kernels: dict[Kernel, int] = {kernel: address(symbol) for kernel, symbol in named.items()}
            self.lead, self.help = address("lead"), address("help")  # the scheduler's two entries
        weakref.finalize(self, _retired.append, engine).atexit = False
