from tests.support.definitions import edge, graph, node


def random_definition(chance, *, races):
    """Mostly forward edges, with some cycles, disabled parts, second triggers and unconnected nodes."""
    nodes = [node("n0", "manualTrigger")]
    for number in range(1, chance.randint(1, 14)):
        kind = chance.choices(["log", "junction", "manualTrigger"], [7, 3, 0.5])[0]
        modes = ["waitAll", "waitAny", "waitNofM"] if races else ["waitAll"]
        config = (
            {"mode": chance.choice(modes), "requiredCount": chance.randint(1, 3)}
            if kind == "junction"
            else None
        )
        join = chance.choice(["all", "all", "any"])
        nodes.append(node(f"n{number}", kind, config, disabled=chance.random() < 0.05, join=join))
    pairs = {
        (chance.randrange(target), target)
        for target in range(1, len(nodes))
        for _ in range(chance.randint(1, 3))
    }
    if chance.random() < 0.3:
        pairs.add((chance.randrange(len(nodes)), chance.randrange(len(nodes))))
    edges = [edge(f"n{a}", f"n{b}", disabled=chance.random() < 0.05) for a, b in sorted(pairs)]
    chance.shuffle(nodes)
    chance.shuffle(edges)
    return graph(nodes, *edges)
