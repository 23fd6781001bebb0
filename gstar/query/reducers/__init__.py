"""Turns what algorithms compute into tables, one reduction to a class."""
