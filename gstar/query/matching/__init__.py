"""Finds the matches of a pattern, among events or across snapshots.

    listing -> matcher -> plan           which edges to bind when
                       -> search, paths  bind them, through an `index`
                       -> conditions     drop what fails `where`
                       -> hosts          the events or versions that edges match

A *partial* is a match in the making. It is one row of an int32 array, with -1 for what is unbound:

    FIRST  STOP    a   b   c    x   y
      2      5     7   4  -1   31  -1     (a)-[x]->(b)-[y]->(c), alive at positions 2 to 4

A vertex is bound to its code, an edge to a row of its host's table, and a path to its hops. Among
events, FIRST and STOP span the whole table, and the bound rows say when the others may be.
"""
