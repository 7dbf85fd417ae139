"""The presorted search, and the stack builder that grows a subtree with it.

Each feature is sorted once. A node owns one *line* for each feature that still varies in it: a
header word, then an *entry* for each row, `rank << 32 | row`, in ascending order. Missing values
rank last. Zeros are left out, and stand as a *gap* between the negative and the positive ranks, so
sparse and dense data share the code and neither pays for its zeros. A node's lines follow each
other and end with one more header:

    [feature 0, 3 entries] -2|r4  1|r0  MISSING|r7  [feature 5, 1 entry] 1|r2  [end]

A *sweep* walks along a line, moving rows to the *near* side of the cut. After a split, each line
is partitioned stably between the children.

A `Grove` holds the memory for the subtrees that one thread grows, and `schedule` deals them out.
"""
