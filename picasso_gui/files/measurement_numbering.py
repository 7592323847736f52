"""Whether the numbers that pandas gives to rows and columns are in a table of measurements.

They look like nodes, so the graph that each reading gives must decide.
"""

from collections import Counter

import numpy as np

from picasso_gui.errors import InputError
from picasso_gui.files.tables import Table


def starts_like_header(table: Table) -> bool:
    """Whether the first row of a table with no header is 0, 1, 2, …."""
    if table.header_row or len(table.columns) < 3 or len(table.rows) < 2:
        return False
    if [column.text and column.text[0] for column in table.columns[:2]] != ["0", "1"]:
        return False
    return all(
        not column.word and table.numbers([column], missing=True)[0, 0] == column.position
        for column in table.columns[2:]
    )


def is_odd_first_edge(table: Table) -> bool:
    """Whether the edge 0–1 is the only repeated one, is a loose end of a graph with cycles, or is cut off."""
    first, second = (table.text(column)[1:] for column in table.columns[:2])
    pairs, degrees = set(zip(first, second, strict=True)), Counter(first + second)
    if "0" in degrees:
        return ("0", "1") in pairs and len(pairs) == len(first) > 2
    if "1" in degrees:
        return len(first) >= len(degrees)  # A chain or tree has fewer edges than nodes.
    return max(degrees.values()) > 1 or not first[0].isdecimal()


def has_row_numbers(table: Table) -> bool:
    """Whether a first column that counts the rows of a table with no header is no node. In a chain it is."""
    if table.header_row or len(table.columns) < 4 or table.columns[0].flaw:
        return False
    counter = table.numbers(table.columns[:1])[:, 0]
    if counter[0] not in (0, 1) or (np.diff(counter) != 1).any():
        return False
    if len(table.columns) > 4 or table.columns[2].word:
        return True
    if table.columns[2].flaw or ((values := table.numbers(table.columns[2:3])) % 1).any() or values.min() < 0:
        return False
    first, second, third = map(table.text, table.columns[:3])
    # With one edge from each node, a pair can repeat only by chance.
    repeats = len(first) - len(set(map(frozenset, zip(first, second, strict=True))))
    if lead := _flaws(first, second) + repeats - _flaws(second, third):
        return lead > 0
    # In a chain, ring or star, j goes by even steps up to the last row.
    if not table.columns[1].flaw and not np.diff(table.numbers(table.columns[1:2])[:-1, 0], 2).any():
        return False
    raise InputError("Column 1 could number the rows or name nodes. Head the columns i, j, difference.")


def _flaws(first: list[str], second: list[str]) -> int:
    """The graph's separate parts, and its edges from a node to itself."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes, ends = np.unique(first + second, return_inverse=True)
    i, j = ends.reshape(2, -1)
    graph = coo_array((np.ones(len(i)), (i, j)), shape=(len(nodes), len(nodes)))
    return int(connected_components(graph, directed=False)[0] + (i == j).sum())
