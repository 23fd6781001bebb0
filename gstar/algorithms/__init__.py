"""The built-in algorithms, one to a file. `registry` lists them."""
