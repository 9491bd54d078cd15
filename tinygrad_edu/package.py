"""Telling this package's classes and functions from the user's."""

PACKAGE = __name__.partition(".")[0]


def is_in_package(x: object) -> bool:
    """Whether a class or a function is ours. A wrapper counts as the function that it wraps.

    >>> is_in_package(tg.nn.Linear), is_in_package(np.ndarray)
    (True, False)
    """
    return (x.__module__ or "").startswith(f"{PACKAGE}.")
