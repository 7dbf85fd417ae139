"""From what users pass to what the engine takes: checked plain arrays, `Settings` and a `Schema`.

One rule holds for X. `fit` decides each column's kind once; after that, values that plainly mean
the same are the same, whatever carries them. `features` takes X through these steps:

    tables, frames   any container -> named columns of `Cells`
    cells, values    `Cells` -> numbers, or distinct labels
    columns, levels  those -> the schema's `Column` in fit, and -> the tree's numbers ever after

Arrays of numbers and sparse matrices skip the steps, and are only checked, by `matrices`. So do
columns of plain numbers in other containers, where `blocks` and `frame_blocks` read many at once,
and `objects` converts those that are Python's own.
"""
