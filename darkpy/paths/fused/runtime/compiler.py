"""Kernels to machine code through LLVM, and machine code to addresses that can be called."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from darkpy.paths.fused.kernels.base import Kernel
from darkpy.paths.fused.runtime import cache as disk
from darkpy.paths.fused.runtime import scheduler
from darkpy.paths.fused.target import Target, describe

log = logging.getLogger("darkpy")


@cache
def host() -> Target:
    features = llvm.get_host_cpu_features().flatten()
    return describe(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    family = llvm.Target.from_triple(target.triple)
    return family.create_target_machine(target.cpu, target.features, opt=2, jit=True)


def _symbol(index: int, kernel: Kernel) -> str:
    return f"{kernel.family}{index}"


def assemble(kernels: Sequence[Kernel], target: Target) -> bytes:
    """An object file with the kernels and the scheduler."""
    functions = [kernel.function(_symbol(i, kernel)) for i, kernel in enumerate(kernels)]
    functions += scheduler.functions(target)
    declarations = sorted({line for function in functions for line in function.declarations})
    module = llvm.parse_assembly("\n".join([*declarations, *map(str, functions)]))
    module.verify()
    machine = _machine(target)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    # The kernels are written as they should run. They need only their variables put in registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


class Code:
    """Loaded machine code. Its addresses are good for as long as it lives."""

    def __init__(self, kernels: Sequence[Kernel], target: Target) -> None:
        distinct = list(dict.fromkeys(kernels))
        key = disk.key(repr((distinct, target, llvm.llvm_version_info)))
        if (code := disk.read(key)) is None:
            log.info("Compiling kernels for this processor. Later runs reuse them.")
            code = assemble(distinct, target)
            disk.write(key, code)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(target))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.kernels = {kernel: self.address(_symbol(i, kernel)) for i, kernel in enumerate(distinct)}

    def address(self, symbol: str) -> int:
        return int(self._engine.get_function_address(symbol))
