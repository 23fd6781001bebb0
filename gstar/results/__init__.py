"""Turns what algorithms compute, and what the store holds, into tables."""
