"""Numba kernels: the inner loops of the models, over plain C-contiguous arrays.

Conventions of all kernels:

- Results are written in place. A docstring marks such arguments as "output" (overwritten), "accumulator" (added to)
  or "updated" (read, then overwritten). "Scratch" is work space whose contents do not matter to the caller.
- Annotations give the dtypes and docstrings the shapes. Neither shapes nor indices are checked.
- ``width`` is the number of topics rounded up to a multiple of ``simd.LANES``. The padding is zero unless stated.
- ``indptr`` is the row pointer of a CSR matrix, and an ``entry`` is the index of one of its stored values.
- An ``offset`` is an index into a flattened array, as ``simd.load`` and ``simd.store`` take it.
- Indices are cast to unsigned types in hot loops, which removes Numba's wraparound check for negative indices.

Kernels are compiled with floating-point reassociation, so reordering operations can change the last bits of results.
"""
