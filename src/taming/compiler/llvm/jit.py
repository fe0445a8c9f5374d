"""Compiles LLVM IR text to machine code in this process."""

import ctypes
import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm

# The loader keeps the addresses of C functions among the writable data, but reserves no room there.
_SPARE_PAGE = "@spare = global i64 1"


@dataclass(frozen=True)
class Processor:
    """A target processor, by its LLVM names. `features` is a list such as "+avx2,-avx512f"."""

    triple: str
    cpu: str
    features: str = ""

    @property
    def width(self) -> int:
        """How many doubles a vector register holds."""
        features = self.features.split(",")
        return 8 if "+avx512f" in features else 4 if "+avx" in features else 2

    def lanes(self, bits: int) -> int:
        """Return how many numbers of this many bits a vector register holds."""
        return self.width * 64 // bits

    @property
    def registers(self) -> int:
        """How many vector registers there are."""
        return 16 if self.triple.startswith("x86_64") and self.width < 8 else 32

    def machine(self, quick: bool = False) -> Any:
        # On x86-64 the default for a JIT spends an instruction on the address of every constant.
        # Windows needs that default all the same: with any other code model llvmlite emits COFF in
        # place of ELF, and the JIT's loader aborts on its relocations.
        is_near = self.triple.startswith("x86_64") and "windows" not in self.triple
        near = {"reloc": "pic", "codemodel": "small"} if is_near else {}
        return llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=self.cpu, features=self.features, opt=0 if quick else 2, jit=True, **near
        )


@functools.cache
def host() -> Processor:
    """Return the processor that this runs on."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # Some systems do not tell, and the processor's name then implies them.
        features = ""
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def host_width() -> int:
    return host().width


# llvmlite lets one thread at a time into LLVM, so a machine can serve them all.
_shared_machine = functools.cache(Processor.machine)


def object_code(source: str, target: Processor, quick: bool = False) -> bytes:
    """Compile `source`. No IR pass runs: the graph has already done their work.

    `quick` shortens compilation several times, and leaves registers poorly used.
    """
    source = f"{source}\n{_SPARE_PAGE}"
    # A context keeps every constant that it has ever seen, so each module gets its own.
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.verify()
        machine = _shared_machine(target, quick)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        return bytes(machine.emit_object(module))


class Library:
    """The functions of some `object_code`, which stay loaded for as long as this object lives."""

    def __init__(self, code: bytes) -> None:
        context = llvm.create_context()
        # llvmlite's memory manager keeps code and constants together, as near addresses need.
        self._engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly("", context), host().machine(), use_lmm=True
        )
        weakref.finalize(self, _close, self._engine, context).atexit = False
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        """Return where the function `name` starts."""
        if not (address := self._engine.get_function_address(name)):
            raise LookupError(f"No function is called {name}.")
        return int(address)

    def function(self, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        """Return the function `name`, given its ctypes. A call releases the GIL."""
        function: Any = ctypes.CFUNCTYPE(result, *arguments)(self.address(name))
        function.library = self
        return function  # type: ignore[no-any-return]


def _close(*resources: Any) -> None:
    """Free in this order, which the garbage collector would not keep."""
    for resource in resources:
        resource.close()
