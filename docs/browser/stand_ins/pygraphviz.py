"""As much of pygraphviz as lays out a graph, on the build of Graphviz for browsers."""

import json
from types import SimpleNamespace

from graphviz_js import lay_out


def as_text(attributes):
    return {name: str(value) for name, value in attributes.items()}


class AGraph:
    def __init__(self, directed=False, **attributes):
        self.directed, self.graph_attr = directed, as_text(attributes)
        self.nodes, self.edges = {}, {}

    def add_node(self, name, **attributes):
        self.nodes[str(name)] = as_text(attributes)

    def add_edge(self, tail, head, **attributes):
        self.edges[str(tail), str(head)] = as_text(attributes)

    def get_node(self, name):
        return SimpleNamespace(attr=self.nodes[str(name)])

    def get_edge(self, tail, head):
        return SimpleNamespace(attr=self.edges[str(tail), str(head)])

    def layout(self, prog):
        graph = {
            "directed": self.directed,
            "graphAttributes": self.graph_attr,
            "nodes": [{"name": name, "attributes": rest} for name, rest in self.nodes.items()],
            "edges": [
                {"tail": tail, "head": head, "attributes": rest}
                for (tail, head), rest in self.edges.items()
            ],
        }
        self.graph_attr = placed = json.loads(lay_out(json.dumps(graph), prog))
        self.nodes = {node["name"]: node for node in placed.get("objects", [])}
        names = {node["_gvid"]: name for name, node in self.nodes.items()}
        self.edges = {(names[e["tail"]], names[e["head"]]): e for e in placed.get("edges", [])}
