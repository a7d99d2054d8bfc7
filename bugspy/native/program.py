"""Compiling functions for the host CPU, and calling them without the GIL."""

import ctypes
import hashlib
import inspect
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache
from itertools import count
from typing import Any

import numpy as np
import scipy
from llvmlite import binding as llvm

from bugspy.errors import ModelError
from bugspy.limits import BYTES_PER_CHARACTER_OF_CODE, require_memory
from bugspy.native import assembly
from bugspy.native.builder import define
from bugspy.native.emitter import FAULT, MOST_ORIGINS
from bugspy.native.storage import BOOL, INT, REAL, Buffer, Constant, Memory

C_TYPES = {REAL: ctypes.c_double, INT: ctypes.c_int64, BOOL: ctypes.c_bool, None: None}
BUILDING = threading.RLock()  # for LLVM, and for the caches that the threads of one model share
PROGRAMS_PER_LINKER = 64
_library_numbers = count()


class OutsideArray(Exception):
    """Guarded code was stopped from reaching outside an array."""


@cache
def _machine(optimise: bool) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=2 if optimise else 0,
        reloc="pic",
        codemodel="small",
    )


@lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """A linker keeps a little of every library that it has held, so each serves only so many."""
    return llvm.create_lljit_compiler(_machine(True), use_jit_link=sys.platform != "win32")


def _unload(library: Any, linker: Any) -> None:
    """The linker must outlive its libraries, which the garbage collector alone would not ensure."""
    library.close()


def machine_code(text: str, machine: llvm.TargetMachine, optimise: bool) -> bytes:
    """LLVM text as an object file."""
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple = machine.triple
        module.verify()
        if optimise:
            # The emitter has already shared, hoisted and vectorised; LLVM's full pipeline would only add time.
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.add_loop_rotate_pass()
            passes.add_aggressive_dce_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2)))
        return bytes(machine.emit_object(module))


class Program:
    """Python functions, written against the builder, as machine code. Their parameters are reals.

    Code that runs only a few times is best left unoptimised, which compiles several times faster.
    """

    def __init__(self, functions: Mapping[str, Callable[..., Any]], optimise: bool = True) -> None:
        module = assembly.Module(assembly.host_lanes() if optimise else 1)
        arities = {name: len(inspect.signature(body).parameters) for name, body in functions.items()}
        defined = {
            name: define(module, body, [REAL] * arities[name], f"bugspy.{name}") for name, body in functions.items()
        }
        self.slots, self._origins = list(module.slots), list(module.fault_origins)
        self.text, self._optimise = str(module), optimise
        self._imports = [name for name in module.declarations if name.startswith(("scipy.", "numpy."))]
        self._signatures = {
            name: ctypes.CFUNCTYPE(C_TYPES[function.result], ctypes.c_void_p, *[ctypes.c_double] * arities[name])
            for name, function in defined.items()
        }
        self._entries = self._linked(self.text)

    def _linked(self, text: str) -> dict[str, Callable[..., Any]]:
        # LLVM ends the process if it runs out of memory.
        require_memory(BYTES_PER_CHARACTER_OF_CODE * len(text), "the compiled samplers", ModelError)
        with BUILDING:
            code = machine_code(text, _machine(self._optimise), self._optimise)
            builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            for name in self._imports:
                builder.import_symbol(name, assembly.foreign_address(name))
            for name in self._signatures:
                builder.export_symbol(f"bugspy.{name}")
            number = next(_library_numbers)
            linker = _linker(number // PROGRAMS_PER_LINKER)
            library = builder.link(linker, f"program{number}")
        weakref.finalize(self, _unload, library, linker).atexit = False
        return {name: signature(library[f"bugspy.{name}"]) for name, signature in self._signatures.items()}

    @cached_property
    def _guarded_entries(self) -> dict[str, Callable[..., Any]]:
        from bugspy.native.guards import guarded

        return self._linked(guarded(self.text, len(self.slots)))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the results: the code, its constants, the processor and the libraries."""
        versions = np.__version__, scipy.__version__, llvm.llvm_version_info
        machine = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        sizes = [slot.size for slot in self.slots if isinstance(slot, Buffer)]
        digest = hashlib.sha256(repr((versions, machine, sizes, self.text)).encode())
        for slot in self.slots:
            if isinstance(slot, Constant):
                digest.update(slot.values.data)
        return digest.hexdigest()

    def call(self, name: str, memory: Memory, *arguments: float) -> Any:
        if memory.trusted:
            return self._entries[name](memory.table(self.slots), *arguments)
        lengths = [memory[slot].size if isinstance(slot, Buffer) else 0 for slot in self.slots]
        table = (ctypes.c_void_p * (2 * len(lengths) + 1))(*memory.table(self.slots), *lengths, 0)
        result = self._guarded_entries[name](table, *arguments)
        if table[-1]:
            raise OutsideArray
        return result

    def fault(self, memory: Memory) -> tuple[Any, int, float] | None:
        """The origin, tag and value of an index that was out of range since this was last asked."""
        code, value = memory[FAULT]
        tag, number = divmod(int(code), MOST_ORIGINS)
        memory[FAULT][0] = 0
        return (self._origins[number - 1], tag, float(value)) if number else None
