"""Prints the documents of Megatron shards as JSON, as Megatron's own reader gives them."""

import json
import sys
from itertools import pairwise

from megatron.core.datasets.indexed_dataset import IndexedDataset


def documents(prefix: str, mmap: bool) -> list[list[int]]:
    dataset = IndexedDataset(prefix, mmap=mmap)
    bounds = dataset.document_indices.tolist()
    return [
        [id for sequence in range(start, end) for id in dataset[sequence].tolist()]
        for start, end in pairwise(bounds)
    ]


prefixes = [index.removesuffix(".idx") for index in sys.argv[1:]]
print(json.dumps([[ids for prefix in prefixes for ids in documents(prefix, mmap)] for mmap in (True, False)]))
