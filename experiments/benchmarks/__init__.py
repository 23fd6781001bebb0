"""Times gstar, alone and beside its peers. `__main__` says how to run them."""
