"""The built-in algorithms, one to a file. `gstar.interface.algorithms` lists them."""
