"""Cuts events into snapshots, for loads, late rows and views alike. It sees arrays, never storage.

every=10, window=20, combine=sum

events of a>b        5 at time 3      2 at time 14
periods.py           [0, 10)  [10, 20)  [20, 30)  [30, 40)
boundaries.py        |------ 5 -------|                        where each event counts
                              |------- 2 -------|
cutter.py            |-- 5 ---|-- 7 --|--- 2 ---|              versions
"""
