"""The built-in algorithms, one to a file. `gstar.operations.algorithms` lists them."""
