"""The methods, plainly and slowly, on sets of strings. Nothing here uses featsel."""

import hashlib
import math
from collections import Counter
from itertools import combinations


def mutual_information(table):
    total = sum(map(sum, table))
    columns = [sum(column) for column in zip(*table, strict=True)]
    return sum(
        cell / total * math.log2(cell * total / (sum(row) * column))
        for row in table
        for cell, column in zip(row, columns, strict=True)
        if cell > 0
    )


def rule_ig(docs, head, body):
    counts = Counter((set(body) <= doc.terms, head in doc.terms) for doc in docs)
    return mutual_information([[counts[b, h] for h in (False, True)] for b in (False, True)])


class Learner:
    def __init__(self, docs, gated=False):
        self.docs, self.gated = docs, gated
        self.classes = sorted({doc.label for doc in docs})
        frequencies = Counter(term for doc in docs for term in doc.terms)
        self.terms = sorted(term for term, count in frequencies.items() if count >= 2)
        self.members = {label: [doc for doc in docs if doc.label == label] for label in self.classes}
        self.predicts = {term: max(self.classes, key=lambda c: self.rate(c, term)) for term in self.terms}
        self.weights = [1.0] * len(docs)

    def rate(self, label, *terms):
        return sum(set(terms) <= doc.terms for doc in self.members[label]) / len(self.members[label])

    def present(self, head, bodies=()):
        return [
            head in doc.terms
            or (
                any(set(body) <= doc.terms for body in bodies)
                and (not self.gated or doc.label == self.predicts[head])
            )
            for doc in self.docs
        ]

    def table(self, present):
        table = [[0.0] * len(self.classes) for _ in range(2)]
        for doc, weight, on in zip(self.docs, self.weights, present, strict=True):
            table[on][self.classes.index(doc.label)] += weight
        return table

    def gain(self, present):
        prior = 1 / (2 * len(self.classes))
        return round(mutual_information([[cell + prior for cell in row] for row in self.table(present)]), 12)

    def ranking(self, terms):
        return sorted(terms, key=lambda term: (-self.gain(self.present(term)), term))

    def stump(self, present):
        leaves = [
            self.classes[max(range(len(row)), key=lambda c: round(row[c], 8))] for row in self.table(present)
        ]
        return [leaves[on] for on in present]

    def error(self, predictions):
        wrong = (w for doc, w, p in zip(self.docs, self.weights, predictions, strict=True) if p != doc.label)
        return sum(wrong) / len(self.docs)

    def reweight(self, predictions, power=1.0):
        error, classes = self.error(predictions), len(self.classes)
        if 1e-10 < error < 1 - 1 / classes - 1e-10:
            factor = (error / (1 - error) / (classes - 1)) ** power
            weights = [
                w * (factor if p == d.label else 1)
                for d, w, p in zip(self.docs, self.weights, predictions, strict=True)
            ]
            self.weights = [weight * len(weights) / sum(weights) for weight in weights]

    def rules(self, head, max_body=2):
        label, found = self.predicts[head], []
        others = [term for term in self.terms if term != head and self.predicts[term] == label]
        for body in (body for size in range(1, max_body + 1) for body in combinations(others, size)):
            coverage = self.rate(label, *body)
            confidence = coverage and round(self.rate(label, head, *body) / coverage, 12)
            if coverage >= 0.05 and confidence >= 0.1 and confidence > self.rate(label, head) + 1e-11:
                found.append(
                    (-round(rule_ig(self.members[label], head, body), 12), -coverage, len(body), body)
                )
        return [rule[-1] for rule in sorted(found)[:3]]

    def base(self, count):
        return [(term, []) for term in self.ranking(self.terms)[:count]]

    def basegen(self, count):
        return [(term, self.rules(term)) for term, _ in self.base(count)]

    def boost(self, count, generalise=False):
        unused, features, votes = set(self.terms), [], [Counter() for _ in self.docs]
        while unused and len(features) < count:
            head = self.ranking(unused)[0]
            unused.remove(head)
            features.append((head, self.rules(head) if generalise else []))
            predictions = self.stump(self.present(*features[-1]))
            error = max(self.error(predictions), 1e-10)
            for tally, prediction in zip(votes, predictions, strict=True):
                tally[prediction] += math.log((1 - error) / error) + math.log(len(self.classes) - 1)
            self.reweight([max(self.classes, key=lambda c: round(tally[c], 9)) for tally in votes])
        return features

    def boostgen(self, count):
        return self.boost(count, generalise=True)

    def is_significant(self, term):
        labels = [doc.label for doc in self.docs if term in doc.terms]
        n, p = len(labels), len(self.members[self.predicts[term]]) / len(self.docs)
        tail = range(labels.count(self.predicts[term]), n + 1)
        return sum(math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in tail) <= 0.01

    def concepts(self, count):
        unused, features = set(self.terms), []
        while unused and len(features) < count:
            head = self.ranking(unused)[0]
            unused.remove(head)
            label, gains = self.predicts[head], {}
            for term in filter(self.is_significant, unused):
                together = self.rate(label, head, term)
                attracted = together > self.rate(label, head) * self.rate(label, term) + 1e-12
                if (
                    self.predicts[term] == label
                    and round(together * len(self.members[label])) >= 2
                    and attracted
                ):
                    gains[term] = self.gain(self.present(head, [(term,)]))
            better = [term for term in gains if gains[term] > self.gain(self.present(head))]
            kept = sorted(better, key=lambda term: (-gains[term], term))[:20]
            unused -= set(kept)
            features.append((head, [(term,) for term in kept]))
            self.reweight(self.stump(self.present(*features[-1])), 0.3)
        return features


def wkm_similarity(features):
    def on(doc):
        return [
            head in doc.terms or any(set(body) <= doc.terms for body in bodies) for head, bodies in features
        ]

    def similarity(query, case):
        pairs, m = list(zip(on(query), on(case), strict=True)), len(features)
        return (pairs.count((True, True)) + pairs.count((False, False)) / m) / m

    return similarity


def cosine(left, right):
    lengths = math.hypot(*left) * math.hypot(*right)
    return sum(a * b for a, b in zip(left, right, strict=True)) / lengths if lengths else 0.0


def neighbours(query, cases, similarity, k):
    """[(case, similarity)], best first."""

    def key(case):
        return int.from_bytes(hashlib.blake2b(case.id.encode(), digest_size=8).digest(), "big", signed=True)

    scored = [(case, round(similarity(query, case), 12)) for case in cases]
    return sorted(scored, key=lambda pair: (-pair[1], key(pair[0]), pair[0].id))[:k]


def vote(found):
    labels = [case.label for case, _ in found if case.label is not None]
    return max(labels, key=labels.count, default=None)
