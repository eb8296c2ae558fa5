"""Places steps for our designer, whose nodes are wider than SCOrch's icons and whose edges run left to right.

A step keeps its row. Its column follows from the edges.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from workflows.portability.scorch.steps import Edge, Step

WIDTH, HEIGHT = 220, 64
COLUMN, ROW = 340, 120
_SAME_ROW = 35
"""SCOrch's grid has 75 units between rows, but icons can be nudged."""
_CLEARANCE = 10
_MOST_COLUMNS_ROUTED = 20

Cell = tuple[int, int]


def cells_for(steps: Sequence[Step], edges: Sequence[Edge]) -> dict[Step, Cell]:
    columns, rows = _columns(steps, edges), _rows(steps)
    cells: dict[Step, Cell] = {}
    next_free: dict[int, int] = defaultdict(int)
    for step in sorted(steps, key=lambda step: (rows[step], step.drawn_at[0])):
        column = columns[step]
        cells[step] = column, max(rows[step], next_free[column])
        next_free[column] = cells[step][1] + 1
    return cells


def bend_for(start: Cell, end: Cell, taken: set[Cell]) -> dict[str, int] | None:
    """Control points that lead an edge around the steps in its way. None if there are none, or no way."""
    if not 1 < end[0] - start[0] <= _MOST_COLUMNS_ROUTED:
        return None
    x0, y0 = start[0] * COLUMN + WIDTH, start[1] * ROW + HEIGHT // 2
    x3, y3 = end[0] * COLUMN, end[1] * ROW + HEIGHT // 2

    def is_free(x1: int, y1: int, x2: int, y2: int) -> bool:
        for x, y in _curve((x0, x1, x2, x3), (y0, y1, y2, y3), 30 * (end[0] - start[0])):
            (column, left), (row, top) = divmod(x + _CLEARANCE, COLUMN), divmod(y + _CLEARANCE, ROW)
            is_inside = left < WIDTH + 2 * _CLEARANCE and top < HEIGHT + 2 * _CLEARANCE
            if is_inside and (column, row) in taken and (column, row) not in (start, end):
                return False
        return True

    if is_free((x0 + x3) // 2, y0, (x0 + x3) // 2, y3):
        return None
    # First turn early or late, then arch ever further above or below.
    bends = [(x0 + 40, y3, x0 + 40, y3), (x3 - 40, y0, x3 - 40, y0)]
    for reach in range(ROW, 12 * ROW, ROW // 2):
        bends += [(x0 + 30, y, x3 - 30, y) for y in (min(y0, y3) - reach, max(y0, y3) + reach)]
    bend = next((each for each in bends if is_free(*each)), None)
    return dict(zip(("cp1x", "cp1y", "cp2x", "cp2y"), bend, strict=True)) if bend else None


def _curve(xs: Sequence[int], ys: Sequence[int], points: int) -> Iterator[tuple[int, int]]:
    for t in (at / points for at in range(1, points)):
        weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3)
        x, y = (
            round(sum(weight * value for weight, value in zip(weights, axis, strict=True)))
            for axis in (xs, ys)
        )
        yield x, y


def _columns(steps: Sequence[Step], edges: Sequence[Edge]) -> dict[Step, int]:
    targets, waiting = defaultdict(list), dict.fromkeys(steps, 0)
    for edge in edges:
        targets[edge.source].append(edge.target)
        waiting[edge.target] += 1
    columns, placed = dict.fromkeys(steps, 0), set()
    # The starts come first. A step that is still left when its turn comes is on a cycle.
    for first in sorted(steps, key=lambda step: (waiting[step] > 0, step.drawn_at)):
        ready = [] if first in placed else [first]
        for step in ready:
            placed.add(step)
            for target in (each for each in targets[step] if each not in placed):
                columns[target] = max(columns[target], columns[step] + 1)
                waiting[target] -= 1
                ready += [] if waiting[target] else [target]
    return columns


def _rows(steps: Sequence[Step]) -> dict[Step, int]:
    rows, row, top = {}, -1, None
    for step in sorted(steps, key=lambda step: step.drawn_at[1]):
        if top is None or step.drawn_at[1] - top > _SAME_ROW:
            row, top = row + 1, step.drawn_at[1]
        rows[step] = row
    return rows
