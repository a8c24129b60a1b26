"""One module for each measure. Its `measure(bench)` yields `Figure`s, and `__main__` lists it."""
