"""The processor that code is made for, and LLVM, which makes it."""

import functools
from dataclasses import dataclass
from typing import Any

from ..extras import MissingExtraError, require

OLDEST_LLVM = 15  # which llvmlite 0.44 holds


@dataclass(frozen=True)
class Target:
    """A processor as LLVM names it, with the size and number of its vector registers."""

    cpu: str
    features: str
    vector_bytes: int
    registers: int

    @property
    def has_masks(self) -> bool:
        return self.vector_bytes == 64  # AVX-512


@functools.cache
def llvm() -> Any:
    binding = require("llvmlite.binding", "fast")
    if binding.llvm_version_info[0] < OLDEST_LLVM:
        raise MissingExtraError(
            "tg.jit needs llvmlite 0.44 or later, and this one is older. Upgrade it:\n"
            '    python -m pip install "llvmlite>=0.44"'
        )
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@functools.cache
def host() -> Target:
    features = llvm().get_host_cpu_features()
    if features.get("avx512vl"):
        vector_bytes, registers = 64, 32
    elif features.get("avx2"):
        vector_bytes, registers = 32, 16
    else:
        is_arm = llvm().get_process_triple().startswith(("aarch64", "arm64"))  # the second: Apple
        vector_bytes, registers = 16, 32 if is_arm else 16
    return Target(llvm().get_host_cpu_name(), features.flatten(), vector_bytes, registers)


@functools.cache  # it must outlive every engine
def _context() -> Any:
    """A context that knows the type `ptr`. llvmlite 0.44's own switch for it would break numba."""
    binding = llvm()
    if binding.llvm_version_info[0] == OLDEST_LLVM:
        return binding.context.ContextRef(binding.ffi.lib.LLVMPY_ContextCreate(True))
    return binding.create_context()


def _prepare(source: str, target: Target) -> tuple[Any, Any]:
    binding = llvm()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, jit=True
    )
    module = binding.parse_assembly(source, _context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    # Our code is already tiled and in vectors. LLVM need only move variables into registers.
    if binding.llvm_version_info[0] == OLDEST_LLVM:
        passes = binding.create_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combining_pass()
        passes.run(module)
    else:
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
    return module, machine


# This is most of the time that compiling takes, and a new `jit` of the same step repeats it.
@functools.lru_cache(maxsize=32)
def load(source: str, target: Target) -> Any:
    """Compile LLVM source into this process. The code lives as long as the returned engine."""
    engine = llvm().create_mcjit_compiler(*_prepare(source, target))
    engine.finalize_object()
    return engine


def assembly(source: str, target: Target) -> str:
    module, machine = _prepare(source, target)
    return str(machine.emit_assembly(module))
