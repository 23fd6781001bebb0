"""gstar: a store for graphs that change over time."""
