"""What a fit leaves, whichever estimator made it.

`tree` is the `Tree`, with its `checks`, `topology` and `pruning`; `growing` gets one from the
engine, and `float32` tells what becomes of it in single precision. `fitted` is the interface
through which all else reads and builds a fitted estimator.
"""
