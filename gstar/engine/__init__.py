"""Runs one vertex program on many snapshots, sharing the work. It sees arrays, never storage.

program -> compiler/                           a user's rules become vector instructions
chunk -> adjacency -> batch                    versions become arrays for 16 snapshots
supersteps | relaxation | sweep                the three ways to run
schedule                                       batches on threads, results in order
classic/                                       the classic form of Pregel, in plain Python
"""
