"""What can be checked of other platforms without running on them."""

from types import SimpleNamespace

import llvmlite.binding as llvm
import pytest

from taming.compiler.llvm.jit import Processor, host

CONSTANT = "define double @f(double %x) {\n %y = fmul double %x, 1.25\n ret double %y\n}"


@pytest.mark.skipif(
    not host().triple.startswith("x86_64"), reason="LLVM has only this CPU's target"
)
def test_on_windows_the_jit_is_given_elf_since_it_cannot_relocate_coff(monkeypatch):
    monkeypatch.setattr(llvm.targets, "os", SimpleNamespace(name="nt"))
    machine = Processor("x86_64-pc-windows-msvc", "skylake-avx512", "+avx512f").machine()
    assert machine.emit_object(llvm.parse_assembly(CONSTANT)).startswith(b"\x7fELF")
