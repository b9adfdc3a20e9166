"""Co-occurrence of labels on the same item."""

from collections import Counter
from itertools import combinations

from review.reports.agreement.coefficients import Tallies


def count_items_by_label_pair(tallies: Tallies) -> Counter[frozenset[str]]:
    """Count the items that received both labels of each pair. A one-label key counts items with two votes for that
    label.
    """
    item_counts: Counter[frozenset[str]] = Counter()
    for labels, count in tallies.items():
        for pair in {frozenset(pair) for pair in combinations(labels, 2)}:
            item_counts[pair] += count
    return item_counts
