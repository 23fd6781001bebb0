"""Benchmarks and experiments. Nothing in the product imports them."""
