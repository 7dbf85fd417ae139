"""From what users pass to what the engine takes: checked plain arrays, `Settings` and a `Schema`.

`features` is the way in for X. It hands numeric arrays and sparse matrices to `matrices`, and
everything else to `tables`, which presents any container as `sources`: columns that can be read
as numbers or as labels. `columns` decides what each one is, and encodes it.
"""
