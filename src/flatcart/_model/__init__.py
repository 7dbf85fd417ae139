"""What a fit leaves, whichever estimator made it.

`tree` is the `Tree`, with its `checks`, `topology` and `pruning`; `growing` gets one from the
engine, and `float32` tells what becomes of it in single precision. `shrinkage` and `refitting`
change its values, within their `constraints`. `wording` notes what helps to word its splits.
`importances` finds what each split gains.
`fitted` is the interface through which all else reads and builds a fitted estimator.

`forest` holds many trees, and `record` what else their fit left. `planning` reads a forest's own
parameters, `growing_forests` follows the plan, and `combining` makes one forest from others.
`out_of_bag` judges it, and `quantiles`, with their `calibration`, give a regressor's intervals.
"""
