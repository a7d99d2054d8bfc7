"""Who depends on whom: among variables as a networkx graph, and among single nodes as a sparse matrix."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bugspy.graph.graph import Graph
from bugspy.graph.groups import Nodes, Table
from bugspy.graph.laws import OF_A_NODE
from bugspy.graph.names import references
from bugspy.graph.reads import Read, binders_of, element_of
from bugspy.graph.scope import Scope, for_each_length
from bugspy.graph.translation import Translator
from bugspy.graph.variables import STATE, Variable
from bugspy.syntax.replicates import REPLICATES
from bugspy.syntax.tree import Call, Program, Reference, Statement, Stochastic, right_side, walk

if TYPE_CHECKING:
    import networkx as nx

STOCHASTIC_ROLES = ("observed", "partly observed", "latent")


def role_of(variable: Variable, flat: np.ndarray | slice = slice(None)) -> str:
    """Of a variable, or of some of its elements."""
    stochastic, known = variable.stochastic[flat], variable.known[flat]
    if stochastic.any():
        seen = known[stochastic]
        return "observed" if seen.all() else "partly observed" if seen.any() else "latent"
    return "logical" if (variable.logical[flat] & ~known).any() else "constant"


def parents_in(statement: Statement) -> Iterator[Reference]:
    """The references whose values a statement's target depends on. `length(x)` needs only the shape of x."""
    parts = [node for root in right_side(statement) for node in walk(root)]
    measured = {call.arguments[0].span for call in parts if isinstance(call, Call) and call.name in ("length", "dim")}
    on_the_left = statement.target.span
    for reference in references(statement, with_loops=False):
        if reference.span not in measured and not on_the_left.start <= reference.span.start < on_the_left.end:
            yield reference


def _borrowed_by(statement: Statement, program: Program) -> Iterator[Reference]:
    """A function of a node's own distribution depends on that node's parents, here taken as whole variables."""
    calls = [node for root in right_side(statement) for node in walk(root) if isinstance(node, Call)]
    nodes = [call.arguments[0] for call in calls if call.name in OF_A_NODE and call.arguments]
    if isinstance(statement, Stochastic) and statement.distribution.name in REPLICATES:
        nodes += statement.distribution.arguments
    if lenders := {node.name for node in nodes if isinstance(node, Reference)}:
        for other in program.statements:
            if isinstance(other, Stochastic) and other.target.name in lenders:
                yield from (Reference(parent.name, (), parent.span) for parent in parents_in(other))


def variable_graph(program: Program, graph: Graph | None = None) -> "nx.DiGraph":
    """Nodes have `role`, `shape`, `distributions` and `lines`. Edges have `stochastic`, which is False for `<-`.

    With no graph, that is with no data, every stochastic variable counts as latent and every shape is None.
    """
    import networkx as nx  # a plain run never needs it, and it is slow to import

    network = nx.DiGraph()
    targets = [statement.target.name for statement in program.statements]
    defined = set(targets)
    for name in [*targets, *(each.name for statement in program.statements for each in references(statement))]:
        network.add_node(
            name, role="logical" if name in defined else "constant", shape=None, distributions=(), lines=()
        )
    for statement in program.statements:
        child, is_stochastic = statement.target.name, isinstance(statement, Stochastic)
        attributes = network.nodes[child]
        attributes["lines"] += (statement.span.line,)
        if isinstance(statement, Stochastic) and statement.distribution.name not in attributes["distributions"]:
            attributes["distributions"] += (statement.distribution.name,)
            attributes["role"] = "latent"
        for reference in (*parents_in(statement), *_borrowed_by(statement, program)):
            already = network.get_edge_data(reference.name, child, {}).get("stochastic", False)
            network.add_edge(reference.name, child, stochastic=is_stochastic or already)
    for name, variable in graph.variables.items() if graph else ():
        if name in network:
            network.nodes[name].update(role=role_of(variable), shape=variable.shape)
    return network


class Elements:
    """The model as it is stated, with its data and constants: a vertex for each cell of each variable.

    A node of several cells is the vertex of its first. Past the cells come *hubs*: one stands between the cells of a
    slice and the nodes that read it, so that the edges stay linear in number.
    """

    def __init__(self, program: Program, data: Mapping[str, np.ndarray], dialect: str) -> None:
        self._program = program
        self._scope = scope = Scope(program, data, dialect)
        scope.settle_all()
        tables = [table for statement in program.statements if (table := scope.instances(statement))]
        parts = [part for table in tables for part in for_each_length(table, self._with_reads)]
        self.variables = scope.variables
        sizes = [variable.size for variable in self.variables.values()]
        self.first = dict(zip(self.variables, np.cumsum([0, *sizes]).tolist(), strict=False))
        self.cells = sum(sizes)
        self.vertex_of = np.arange(self.cells)
        self.groups = [nodes for nodes, _ in parts]
        self.group_of, self.row_of = np.full(self.cells, -1, np.int32), np.zeros(self.cells, np.int32)
        # Transformed data have both kinds of statement, and the stochastic one is the node's.
        for number in np.argsort([isinstance(nodes.statement, Stochastic) for nodes in self.groups], kind="stable"):
            nodes = self.groups[number]
            cells, rows = nodes.elements.items + self.first[nodes.variable.name], nodes.elements.keys
            self.vertex_of[cells], self.group_of[cells], self.row_of[cells] = (
                cells[nodes.elements.offsets[rows]],
                number,
                rows,
            )
        self.edges = self._edges([reads for _, reads in parts])

    def _with_reads(self, table: Table) -> tuple[Nodes, list[tuple[str, Read]]]:
        """The nodes of a table, and for each reference the positions in its variable that each row may read."""
        translator, reads = Translator(self._scope, table), []
        for reference in (*parents_in(table.statement), *_borrowed_by(table.statement, self._program)):
            flat = translator.locate(self._scope.settled(reference.name), reference)
            reads.append((reference.name, Read(STATE[element_of(flat)], table.row, binders_of(flat))))
        return self._scope.nodes(table), reads

    def _edges(self, reads: list[list[tuple[str, Read]]]) -> sparse.csr_array:
        tails, heads, size = [np.empty(0, int)], [np.empty(0, int)], self.cells
        for number, nodes in enumerate(self.groups):
            rows = np.flatnonzero(nodes.elements.counts)
            children = nodes.elements.items[nodes.elements.offsets[rows]] + self.first[nodes.variable.name]
            own = self.group_of[children] == number
            rows, children = rows[own], children[own]
            for name, read in reads[number]:
                parents = self.vertex_of[read.spans.items + self.first[name]]
                if (read.spans.counts == 1).all():
                    tails.append(parents[read.span_of_row[rows]])
                else:
                    tails += [parents, size + read.span_of_row[rows]]
                    heads.append(size + read.spans.keys)
                    size += len(read.spans)
                heads.append(children)
        ends = np.concatenate(tails).astype(np.int32), np.concatenate(heads).astype(np.int32)
        return sparse.csr_array((np.ones(len(ends[0]), bool), ends), shape=(size, size))

    def gather(self, attribute: str) -> np.ndarray:
        """One of the variables' marks, for every vertex."""
        marks = [getattr(variable, attribute) for variable in self.variables.values()]
        return np.concatenate([*marks, np.zeros(self.edges.shape[0] - self.cells, bool)])

    def locate(self, vertex: int) -> tuple[Variable, np.ndarray]:
        """A node's variable, and its positions there."""
        if (number := self.group_of[vertex]) >= 0:
            nodes = self.groups[number]
            return nodes.variable, nodes.elements.join(self.row_of[[vertex]])[1]
        name = next(name for name, first in reversed(self.first.items()) if first <= vertex)
        return self.variables[name], np.array([vertex - self.first[name]])

    def name_of(self, vertex: int) -> str:
        if (number := self.group_of[vertex]) >= 0:
            return self.groups[number].node_name(self.row_of[vertex])
        variable, (flat,) = self.locate(vertex)
        return variable.element_name(flat)

    def statement_of(self, vertex: int) -> Statement | None:
        return self.groups[number].statement if (number := self.group_of[vertex]) >= 0 else None
