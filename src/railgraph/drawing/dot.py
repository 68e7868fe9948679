"""Places boxes and edges with Graphviz. This is a script: only numbers go in, and come out.

Each group is laid out alone, and is then one box of the group around it. A label is a box too,
which its edge passes through.
"""

from __future__ import annotations

import graphlib
import importlib
import json
import math
import sys
from collections import Counter, defaultdict
from typing import Any

Point = list[float]
Rect = list[float]

_INSET, _GAP = 16, 14
_TANGLED = 1000
"""Past this span, edges are straight lines: to bend them around the boxes can take minutes."""
_AIR = 3
"""Around each box, so that an edge which passes it is not taken for one of its own."""


def place(boxes: list[Any], edges: list[Any]) -> dict[str, Any]:
    """A box is its group, its size and its overhang; an edge is its ends and its label's size."""
    members, joins = defaultdict[Any, list[int]](list), defaultdict[Any, list[int]](list)
    for number, (group, *_) in enumerate(boxes):
        members[group].append(number)
    for number, (start, *_) in enumerate(edges):
        joins[boxes[start][0]].append(number)
    rects: list[Rect] = [[0, 0, width + more, height + more] for _, width, height, more in boxes]
    routes: dict[int, dict[str, Any]] = {}
    corners: dict[int | None, Point] = {None: [0, 0]}
    for group in sorted(set(members) - {None}, reverse=True):
        width, height = _level(members[group], joins[group], edges, rects, routes)
        _, least, head, more = boxes[group]
        whole = max(least, width + 2 * _INSET)
        rects[group][2:] = whole + more, head + 4 + height + _INSET + more
        corners[group] = [(whole - width) / 2, head + 4]
    size = _level(members[None], joins[None], edges, rects, routes)
    for number, (group, *_) in enumerate(boxes):
        _move([rects[number]], corners[group])
        if number in corners:
            _move([corners[number]], rects[number])
    for number, route in routes.items():
        points = [*(point for curve in route["curves"] for point in curve), route["tip"]]
        _move([*points, *filter(None, [route["label"]])], corners[boxes[edges[number][0]][0]])
    return {"size": size, "boxes": rects, "edges": [routes[n] for n in range(len(edges))]}


def _move(points: list[Point], by: Point) -> None:
    for point in points:
        point[:2] = round(point[0] + by[0], 1), round(point[1] + by[1], 1)


def _level(
    boxes: list[int], joins: list[int], edges: list[Any], rects: list[Rect], routes: dict[int, Any]
) -> Point:
    """Fill in where these boxes and edges are within their group, and give their size."""
    if not joins:
        return _grid([rects[number] for number in boxes])
    backward = _backward(boxes, [(number, *edges[number][:2]) for number in joins])
    lines = [_node(f"b{number}", *rects[number][2:]) for number in boxes]
    forward = [edges[n] for n in joins if n not in backward and edges[n][0] != edges[n][1]]
    starts, ends = (Counter(edge[side] for edge in forward) for side in (0, 1))
    for number in joins:
        # The fewer edges it competes with, the straighter it is kept.
        rivals = starts[edges[number][0]] * ends[edges[number][1]] ** 2 or 1
        weight = 1 if number in backward else max(24 // rivals, 2)
        lines += _edge(number, edges[number], weight, number in backward)
    pairs = [(*edges[n][:2],)[:: -1 if n in backward else 1] for n in joins]
    hurry = "nslimit=1 splines=line" if _span(pairs) > _TANGLED else ""
    source = f'digraph{{{hurry} nodesep=.3 ranksep=.28 node[shape=box fixedsize=true label=""]'
    source += f"edge[arrowsize=.7]{' '.join(lines)}}}"
    graph = importlib.import_module("pygraphviz").AGraph(string=source)
    found = json.loads(graph.draw(format="json0", prog="dot"))
    left, bottom, right, top = map(float, found["bb"].split(","))

    def point(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return [float(x) - left, top - float(y)]

    centres = {one["name"]: point(one["pos"]) for one in found.get("objects", ())}
    for number in boxes:
        (x, y), rect = centres[f"b{number}"], rects[number]
        rect[:2] = round(x - rect[2] / 2), round(y - rect[3] / 2)
    for number in joins:
        routes[number] = {"curves": [], "label": centres.get(f"l{number}")}
    for part in sorted(found.get("edges", ()), key=lambda one: one["id"]):
        route, spots = routes[int(part["id"][:-1])], part["pos"].split()
        route["curves"].append([point(spot) for spot in spots if spot[0] not in "se"])
        route |= {"tip": point(spots[0])} if spots[0][0] in "se" else {}
        route |= {"label": point(part["lp"])} if "lp" in part else {}
    for number in backward:
        routes[number]["curves"] = [curve[::-1] for curve in routes[number]["curves"][::-1]]
    return [round(right - left), round(top - bottom)]


def _grid(rects: list[Rect]) -> Point:
    """Rows that make a block about twice as wide as it is high."""
    if not rects:
        return [0, 0]
    width, height = (max(rect[side] for rect in rects) + _GAP for side in (2, 3))
    across = (
        len(rects) if len(rects) <= 3 else math.ceil(math.sqrt(2 * len(rects) * height / width))
    )
    rows, y = [rects[at : at + across] for at in range(0, len(rects), across)], 0.0
    widths = [max(rect[2] for rect in rects[at::across]) + _GAP for at in range(len(rows[0]))]
    for row in rows:
        for at, rect in enumerate(row):
            rect[:2] = sum(widths[:at]), y
        y += max(rect[3] for rect in row) + _GAP
    return [sum(widths) - _GAP, y - _GAP]


def _node(name: str, width: float, height: float) -> str:
    width, height = ((side + 2 * _AIR) / 72 for side in (width, height))
    return f"{name}[width={width:.4f} height={height:.4f}]"


def _edge(number: int, edge: list[int], weight: int, is_back: bool) -> list[str]:
    start, end, width, height = edge
    if start == end:
        table = f'<table fixedsize="true" width="{width + 8}" height="{height}">'
        label = f" label=<{table}<tr><td></td></tr></table>>" if width else ""
        return [f'b{start}->b{end}[id="{number}a"{label}]']
    upper, lower = (f"b{end}", f"b{start}") if is_back else (f"b{start}", f"b{end}")
    if not width:
        way = "back" if is_back else "forward"
        return [f'{upper}->{lower}[id="{number}a" minlen=2 dir={way} weight={weight}]']
    first, second = ("back", "none") if is_back else ("none", "forward")
    above, below = weight + (not is_back), weight + is_back  # a label stays near the start
    return [
        _node(f"l{number}", width - _AIR, height - _AIR),
        f'{upper}->l{number}[id="{number}a" dir={first} weight={above}]',
        f'l{number}->{lower}[id="{number}b" dir={second} weight={below}]',
    ]


def _span(downward: list[tuple[int, ...]]) -> int:
    """About how many rows the edges pass in all, which is what a layout's time depends on."""
    above = defaultdict[int, list[int]](list)
    for upper, lower in downward:
        above[lower] += [upper] if upper != lower else []
    rows: dict[int, int] = {}
    for box in graphlib.TopologicalSorter(above).static_order():
        rows[box] = max((rows[one] + 1 for one in above[box]), default=0)
    return sum(rows[lower] - rows[upper] for upper, lower in downward if above[upper])


def _backward(boxes: list[int], edges: list[tuple[Any, ...]]) -> set[int]:
    """The edges that close a cycle, in a search that follows the order of the boxes."""
    onward = defaultdict[int, list[tuple[int, int]]](list)
    for number, start, end in edges:
        onward[start] += [(number, end)] if start != end else []
    found, seen = set(), set()
    for first in (box for box in boxes if box not in seen):
        path = {first: iter(onward[first])}
        seen.add(first)
        while path:
            for number, end in path[next(reversed(path))]:
                if end in path:
                    found.add(number)
                elif end not in seen:
                    seen.add(end)
                    path[end] = iter(onward[end])
                    break
            else:
                path.popitem()
    return found


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    json.dump(place(*json.load(sys.stdin)), sys.stdout)
