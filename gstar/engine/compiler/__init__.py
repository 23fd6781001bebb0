"""Turns the rules of a vertex program into vector instructions.

Take a program that sums its messages, with this rule:

    def message(self, value, edge):
        return value / edge.source.out_degree * edge.weight

`tracing` calls it with `expressions` in place of numbers, which record what is done to them.
`stand_ins` lets functions such as `math.sqrt` take those too. The outcome is a tree:

    mul(div(state, out_degree), weights)

`lowering` cuts the trees into *routines*, one for each thing that a kernel does. The division needs
only the sender, so it is done once for each vertex and not for each edge:

    apply       next[vertex] = div(the new state, out_degree[vertex])
    gather      add(CARRY, select(MASK, mul(outbox[sender], weights[edge]), 0))

CARRY is the sum so far, and MASK the snapshots that hold the edge. Where a kernel says
`run(rules, "gather", ...)`, `codegen` puts that routine in as LLVM instructions on vectors with a
lane for each snapshot.
"""
