"""Turns traced functions into SIMD machine code through LLVM."""
