"""Short ways to write definitions in tests."""

from itertools import pairwise


def node(id, type="log", config=None, **data):
    if config is None:
        config = {"message": id} if type == "log" else {}
    return {"id": id, "type": "activity", "data": {"activityType": type, "config": config, **data}}


def trigger(id="start", **defaults):
    parameters = [{"name": name, "default": default} for name, default in defaults.items()]
    return node(id, "manualTrigger", {"parameters": parameters})


def edge(source, target, condition=None, **data):
    """`condition` is a shortcut such as "a.failed", or a tree."""
    if condition is not None:
        data["condition" if isinstance(condition, str) else "conditionExpression"] = condition
    return {"id": f"{source}-{target}", "source": source, "target": target, "data": data}


def graph(nodes, *edges):
    """An edge may also be a path such as "start>a>b"."""
    listed = []
    for each in edges:
        listed += [edge(*pair) for pair in pairwise(each.split(">"))] if isinstance(each, str) else [each]
    return {"nodes": nodes, "edges": listed}


def chain(*nodes):
    """The nodes in a row, behind a manual trigger unless the first one is a trigger."""
    if not (nodes and nodes[0]["data"]["activityType"].endswith("Trigger")):
        nodes = (trigger(), *nodes)
    return graph(list(nodes), *(edge(a["id"], b["id"]) for a, b in pairwise(nodes)))


def output_of(step, field="output", param=None):
    return {"kind": "variable", "stepId": step, "field": "param" if param else field, "paramName": param}


def compare(left, op, right=""):
    left, right = ({"kind": "literal", "value": x} if not isinstance(x, dict) else x for x in (left, right))
    return {"type": "comparison", "left": left, "op": op, "right": right}


def envelope(**definitions):
    workflows = [{"name": name, "definition": definition} for name, definition in definitions.items()]
    return {"schema": "nodepilot-workflow-export/v1", "exportVersion": 1, "workflows": workflows}
