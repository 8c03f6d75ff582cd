import argparse

from scripts.benchmark import commands, learning, neighbours
from scripts.benchmark.timing import session

PEERS = {
    "terms": learning.top_terms,
    "boosting": learning.boosting_round,
    "itemsets": learning.itemsets,
    "binary": neighbours.binary,
    "default": neighbours.default,
}
WHOLE = {"commands": commands.defaults, "scaling": commands.scaling, "million": commands.million}

parser = argparse.ArgumentParser(prog="python -m scripts.benchmark")
parser.add_argument(
    "parts", nargs="*", help=f"any of {', '.join([*PEERS, *WHOLE])} (default: those with peers)"
)
parser.add_argument(
    "--repeats", type=int, default=3, help="timed runs of each side, of which the median counts"
)
parser.add_argument(
    "--documents", type=int, default=200_000, help="for terms and boosting, and the larger size of scaling"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - {*PEERS, *WHOLE}:
    parser.error(f"unknown part {unknown.pop()}")

for part in arguments.parts or PEERS:
    if part in PEERS:
        with session() as spark:
            PEERS[part](spark, arguments)
    else:
        WHOLE[part](arguments)
