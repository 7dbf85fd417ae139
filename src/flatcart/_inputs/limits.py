"""The sizes that flatcart takes."""

LIMITS = {
    "rows": 10**9,  # the ranks of a column take 30 bits
    "features": 2**26,
    "classes": 2**16,  # every node stores a fraction for each
    "levels": 2**24,  # their codes are exact in float32
}


def check_limit(count: int, things: str, owner: str) -> None:
    if count > LIMITS[things]:
        raise ValueError(f"{owner} has {count:,} {things}; the limit is {LIMITS[things]:,}.")


def check_training_shape(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        unit = "feature" if shape[0] else "sample"
        raise ValueError(
            f"X is empty: it has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
        )
    check_limit(shape[0], "rows", "X")
    check_limit(shape[1], "features", "X")
