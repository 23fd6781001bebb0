"""From a request to tables. Start at `execute`.

views/                       choose the snapshots, edges and vertices
tables, listings, classic    answer the questions that are not in gstar/algorithms
reducers/                    boil an algorithm's values down
sql/                         asks all this on behalf of a query
sandbox/                     the processes in which users' SQL runs
"""
