"""Questions about a model's graph, by variable or by element. Every answer is worked out among single nodes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np

from bugspy.errors import UsageError
from bugspy.graph.network import STOCHASTIC_ROLES, Elements, role_of
from bugspy.syntax.tree import Stochastic
from bugspy.views.paths import Paths
from bugspy.views.selection import Names, data_of, listed, select

if TYPE_CHECKING:
    from bugspy.model import Model

MOST_EDGES = 500_000  # in a networkx graph of elements
LONGEST_PATH_SHOWN = 12


@dataclass(frozen=True)
class Separation:
    """True if the nodes are d-separated. If not, `path` is an open path, with `arrows` between its nodes."""

    path: tuple[str, ...]
    arrows: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.path

    def __repr__(self) -> str:
        if not self.path:
            return "separated: every path is blocked"
        steps = [self.path[0], *(f"{arrow} {node}" for arrow, node in zip(self.arrows, self.path[1:], strict=True))]
        if len(steps) > LONGEST_PATH_SHOWN:
            steps[LONGEST_PATH_SHOWN // 2 : -LONGEST_PATH_SHOWN // 2] = ["..."]
        return f"connected: the path {' '.join(steps)} is open"


def stochastic_only(graph: nx.DiGraph, also: tuple[str, ...] = ()) -> nx.DiGraph:
    """Without its other nodes, unless their role is among `also`. Their parents are joined to their children."""
    graph = graph.copy()
    for node, role in list(graph.nodes(data="role")):
        if role not in (*STOCHASTIC_ROLES, *also):
            graph.add_edges_from([(a, b, dict(edge)) for a in graph.pred[node] for b, edge in graph.succ[node].items()])
            graph.remove_node(node)
    return graph


class Questions:
    """A name with indices is answered in nodes, and one without in variables, unless `elements` says otherwise."""

    def __init__(self, model: "Model") -> None:
        self._model = model
        self.elements = elements = Elements(model.program, data_of(model), model.dialect or "jags")
        hubs = np.arange(elements.edges.shape[0]) >= elements.cells
        self.paths = Paths(elements.edges, elements.gather("stochastic"), hubs)

    def parents(self, name: str, stochastic: bool = False, elements: bool | None = None) -> list[str]:
        """Direct ones, or with `stochastic`, the first stochastic ones past any logical nodes."""
        return self._answer(self.paths.neighbours(self.paths.up, self.marks(name), stochastic), name, elements)

    def children(self, name: str, stochastic: bool = False, elements: bool | None = None) -> list[str]:
        """Direct ones, or with `stochastic`, the first stochastic ones past any logical nodes."""
        return self._answer(self.paths.neighbours(self.paths.down, self.marks(name), stochastic), name, elements)

    def blanket(self, name: str, elements: bool | None = None) -> list[str]:
        """The Markov blanket: stochastic parents and children, and the children's other stochastic parents."""
        return self._answer(self.paths.blanket(self.marks(name)), name, elements)

    def separated(self, first: Names, second: Names, given: Names = ()) -> Separation:
        """Whether the nodes are d-separated, given these alone. Observed nodes count only if they are listed."""
        cells, vertex_of = self._cells(given), self.elements.vertex_of
        touched, spared = self._marked(vertex_of[cells]), self._marked(vertex_of[~cells])
        start, end = (self._marked(vertex_of[self._cells(names) & ~cells]) for names in (first, second))
        hinted = touched & spared
        for group in self._model.structure.unknowns:
            if group.censored:  # that it lies within its bounds is evidence, always
                firsts = np.array([self.elements.first[variable.name] for variable in group.variables])
                hinted[vertex_of[firsts + (0 if group.variable.members else group.elements.items)]] = True
        steps = self.paths.open_path(start, end, touched & ~spared, hinted)
        arrows = tuple("->" if from_parent else "<-" for _, from_parent in steps[1:])
        return Separation(tuple(self.elements.name_of(vertex) for vertex, _ in steps), arrows)

    def element_graph(self, around: str | None = None) -> nx.DiGraph:
        """Every node, or those in the neighbourhood of one."""
        return self.among(None if around is None else self.paths.neighbourhood(self.marks(around)))

    def moral_graph(self, elements: bool = False) -> nx.Graph:
        """Joins the stochastic nodes that share a factor, so that each one's neighbours are its Markov blanket."""
        if elements:
            return nx.moral_graph(stochastic_only(self.among()))
        moral = nx.Graph()
        moral.add_nodes_from(node for node in self._model.graph.nodes(data=True) if node[1]["role"] in STOCHASTIC_ROLES)
        moral.add_edges_from([(name, other) for name in moral for other in self.blanket(name)])
        return moral

    def among(self, nodes: np.ndarray | None = None) -> nx.DiGraph:
        """The graph of the marked nodes; by default, all that are defined by a statement or read by one."""
        elements, paths = self.elements, self.paths
        if nodes is None:
            nodes = self._marked(elements.vertex_of[elements.group_of >= 0])
            nodes |= paths.neighbours(paths.up, nodes, stochastic=False) & elements.gather("defined")
        vertices, hubs = np.flatnonzero(nodes), np.flatnonzero(paths.hubs)
        leaving, from_hubs = paths.down[vertices], paths.down[hubs][:, vertices]
        count = len(vertices) + leaving[:, vertices].nnz + leaving[:, hubs].sum(axis=0) @ from_hubs.sum(axis=1)
        if count > MOST_EDGES:
            message = f"the graph of elements would have {count:,} nodes and edges, and the limit is {MOST_EDGES:,}"
            raise UsageError(message, hint="ask for the neighbourhood of one element")
        graph, names = nx.DiGraph(), [elements.name_of(vertex) for vertex in vertices.tolist()]
        for name, vertex in zip(names, vertices.tolist(), strict=True):
            graph.add_node(name, **self._attributes(vertex))
        for tail, head in zip(*(leaving[:, vertices] + leaving[:, hubs] @ from_hubs).nonzero(), strict=True):
            graph.add_edge(names[tail], names[head], stochastic=bool(paths.stochastic[vertices[head]]))
        return graph

    def marks(self, names: Names) -> np.ndarray:
        """The nodes that hold the named elements."""
        return self._marked(self.elements.vertex_of[self._cells(names)])

    def by_variable(self, marks: np.ndarray) -> dict[str, np.ndarray]:
        """The marked vertices of each variable that has any, in the order of the model's text."""
        first, variables = self.elements.first, self.elements.variables
        names = [name for name in self._model.graph if name in variables]
        found = {name: first[name] + np.flatnonzero(marks[first[name] :][: variables[name].size]) for name in names}
        return {name: vertices for name, vertices in found.items() if vertices.size}

    def _attributes(self, vertex: int) -> dict[str, object]:
        (variable, flat), statement = self.elements.locate(vertex), self.elements.statement_of(vertex)
        return {
            "variable": variable.name,
            "role": role_of(variable, flat),
            "distributions": (statement.distribution.name,) if isinstance(statement, Stochastic) else (),
            "lines": (statement.span.line,) if statement else (),
        }

    def _cells(self, names: Names) -> np.ndarray:
        cells = np.zeros(self.elements.cells, bool)
        for selection in (select(self._model, name) for name in listed(names)):
            if selection.variable.name in self.elements.first:
                cells[selection.flat + self.elements.first[selection.variable.name]] = True
        return cells

    def _marked(self, vertices: np.ndarray) -> np.ndarray:
        marks = np.zeros(len(self.paths.hubs), bool)
        marks[vertices] = True
        return marks

    def _answer(self, marks: np.ndarray, name: str, elements: bool | None) -> list[str]:
        found = self.by_variable(marks & self.elements.gather("defined"))
        if not ("[" in name if elements is None else elements):
            return list(found)
        return [self.elements.name_of(vertex) for vertices in found.values() for vertex in vertices]
