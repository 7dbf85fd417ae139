"""The dialect that kernels are written in. docs/engine.md teaches it.

decorators    compile a function, for the one signature that its annotations give
views         arrays, as kernels see them
structs       groups of values
door          checks and converts what Python passes to a kernel
intrinsics    machine operations; `vectors` and `words` have those on several numbers at once
claims        a loop that threads share
cache         keeps machine code on disk
notice        tells a person who waits for the compiler
interrupts    keeps Ctrl-C out of LLVM, and out of a thread's start
internals     all that depends on Numba's and llvmlite's private parts
"""
