"""Nimble's guarantees, checked on an exported task graph with networkx."""

import json
from itertools import pairwise

import networkx as nx


def exported_tasks(here, *arguments):
    here.run("export", "model.gstep", "--view", "graph", "-o", "tasks.json", *arguments, status=0)
    return json.loads((here / "tasks.json").read_text())["tasks"]


def graph_of(tasks, field):
    return nx.DiGraph({task["id"]: task[field] for task in tasks}).reverse()


def stream_order(tasks):
    ordered = sorted(tasks, key=lambda task: (task["stream"], task["id"]))
    return [(a["id"], b["id"]) for a, b in pairwise(ordered) if a["stream"] == b["stream"]]


def matched(edges):
    halves = nx.Graph((u, -1 - v) for u, v in edges)
    return len(nx.bipartite.maximum_matching(halves, [node for node in halves if node >= 0])) // 2


def assert_safe(tasks):
    enforced = graph_of(tasks, "waits")
    enforced.add_edges_from(stream_order(tasks))
    assert all(nx.has_path(enforced, u, v) for u, v in graph_of(tasks, "deps").edges)


def assert_nimbles_guarantees(tasks, reported):
    assert_safe(tasks)
    needs = graph_of(tasks, "deps")
    assert all(nx.has_path(needs, u, v) for u, v in stream_order(tasks))
    reduced = nx.transitive_reduction(needs).edges
    pairs = matched(reduced)
    assert sum(len(task["waits"]) for task in tasks) == reported["waits"] == len(reduced) - pairs
    assert (reported["chains"], reported["streams"]) == (
        len(tasks) - pairs,
        len({task["stream"] for task in tasks}),
    )
