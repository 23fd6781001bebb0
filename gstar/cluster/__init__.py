"""A store spread over Ray workers. docs/cluster.md explains how it works.

placement, costs, patterns, planner      where segments should be; no Ray in these
runtime, worker, spanning, crew          the processes, and one snapshot across several
replication, dispatch, backend           the coordinator
"""
