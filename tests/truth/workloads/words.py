"""Counts, sorts and formats the words of a text."""

import sys

text = open(sys.argv[1]).read()
for _ in range(100):
    counts = {}
    for word in text.lower().split():
        try:
            counts[word.strip(".,;()")] += 1
        except KeyError:
            counts[word.strip(".,;()")] = 1
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    print("\n".join(f"{word:20}{count / len(counts):.3%}" for word, count in ranked[:50]))
