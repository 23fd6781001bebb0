"""Turns the rules of a vertex program into vector instructions.

expressions -> tracing -> lowering -> codegen
"""
