"""A store spread over Ray workers. docs/cluster.md explains how it works.

placement, costs, patterns, planner      where segments should be; no Ray in these
runtime, worker, distributed, pool       the processes, and one snapshot across several
replication, dispatch, backend           the coordinator
"""
