"""Holds many trees in little memory, and sends rows down all of them.

compact      the trees as they are kept and saved, and the ways to and from `TreeArrays`
figures      works out the count, weight, value and impurity of a split from its children's
links        the splits once more, laid out for the walk
walk         takes a block of rows down every tree; `tiles` or `partition` begin, `leaves` ends it
sides        which way a row goes at a split
job          what the parts of the walk share
predictor    chooses the blocks and the threads
"""
