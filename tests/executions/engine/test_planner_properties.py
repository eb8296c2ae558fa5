"""Random graphs, outcomes and completion orders. Each seed is one reproducible world."""

import random
from functools import cache

import pytest

from executions.engine.planner import Planner
from executions.states import LIVE, WITH_RESULT, Status
from tests.support.definitions import graph
from tests.support.random_graphs import random_definition
from workflows.definition.joins import winners_needed
from workflows.definition.structure import read_graph

SEEDS = range(400)


class World:
    """A graph, what each step will end as, and what each edge's condition will say."""

    def __init__(self, seed, *, races):
        chance = random.Random(seed)
        self.graph = read_graph(random_definition(chance, races=races))
        self.fate = [chance.choice([Status.SUCCEEDED] * 3 + [Status.FAILED]) for _ in self.graph.nodes]
        self.verdicts = {edge: chance.choice([True] * 5 + [False, None]) for edge in self.graph.edges}

    def play(self, order_seed, *, restarts=False):
        """The final states, and every state that each node was given on the way."""
        chance = random.Random(order_seed)
        history = {node.index: [Status.PENDING] for node in self.graph.nodes}

        def note(decisions):
            for index, decision in decisions.items():
                assert decision.status is Status.RUNNING or decision.reason
                history[index].append(decision.status)

        def current():
            return {index: states[-1] for index, states in history.items()}

        planner = Planner(self.graph, self.verdicts.get)
        note(planner.begin())
        while running := [index for index, status in current().items() if status is Status.RUNNING]:
            index = chance.choice(running)
            history[index].append(self.fate[index])
            if restarts:
                planner = Planner(self.graph, self.verdicts.get, current())
                note(planner.begin())
            else:
                note(planner.settle(index, self.fate[index]))
        return current(), history

    def by_the_rules(self):
        """The rules without races, written as a plain recursion."""

        @cache
        def state(index):
            node = self.graph.nodes[index]
            if node.disabled or index in self.graph.on_cycle:
                return Status.SKIPPED
            if node.is_trigger:
                return self.fate[index]
            edges = self.graph.incoming[index]
            verdicts = [
                self.verdicts[edge]
                and not (self.graph.nodes[edge.source].is_trigger and state(edge.source) is Status.FAILED)
                for edge in edges
                if state(edge.source) in WITH_RESULT
            ]
            return (
                self.fate[index]
                if verdicts and (any if node.join == "any" else all)(verdicts)
                else Status.SKIPPED
            )

        return {node.index: state(node.index) for node in self.graph.nodes}


@pytest.mark.parametrize("restarts", [False, True])
def test_every_run_ends_and_every_node_gets_exactly_one_final_state(restarts):
    seen = set()
    for seed in SEEDS:
        world = World(seed, races=True)
        for order in range(4):
            _, history = world.play(order, restarts=restarts)
            for states in history.values():
                assert states[-1] not in LIVE, seed
                assert states[:-1] in ([Status.PENDING], [Status.PENDING, Status.RUNNING]), seed
                seen.add(states[-1])
    assert seen == {Status.SUCCEEDED, Status.FAILED, Status.SKIPPED, Status.CANCELLED}


def test_without_races_the_result_follows_the_rules_in_any_order_and_across_restarts():
    for seed in SEEDS:
        world = World(seed, races=False)
        expected = world.by_the_rules()
        for order in range(4):
            assert world.play(order, restarts=order % 2)[0] == expected, seed


def test_a_racing_junction_runs_only_with_enough_winners():
    fired = 0
    for seed in SEEDS:
        world = World(seed, races=True)
        states, _ = world.play(0)
        for node in world.graph.nodes:
            if (needed := winners_needed(node)) and states[node.index] in WITH_RESULT:
                edges = world.graph.incoming[node.index]
                assert (
                    sum(states[e.source] is Status.SUCCEEDED and bool(world.verdicts[e]) for e in edges)
                    >= needed
                )
                fired += 1
    assert fired > 100


def test_ancestors_and_cycles_agree_with_a_plain_search():
    for seed in SEEDS:
        found = read_graph(random_definition(random.Random(seed), races=False))
        for node in found.nodes:
            reached = list({edge.source for edge in found.incoming[node.index]})
            for index in reached:
                reached += {edge.source for edge in found.incoming[index]} - set(reached)
            assert {each.index for each in found.ancestors(node)} == set(reached), seed
            assert (node.index in found.on_cycle) == (node.index in reached), seed


def test_an_empty_graph_needs_no_decision():
    assert Planner(read_graph(graph([])), lambda edge: True).begin() == {}
