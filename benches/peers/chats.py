"""`transformers` on the chats case. It reads JSON Lines and makes ids and masks, but does not pack or collate."""

import json
import multiprocessing
import os
import sys
import time
from itertools import islice
from pathlib import Path

# SmolLM2's own template marks no generation, so `transformers` gets no masks from it. This one writes the same text.
TEMPLATE = (
    "{% for turn in messages %}{{ '<|im_start|>' + turn.role + '\\n' }}"
    "{% if turn.role == 'assistant' %}{% generation %}{{ turn.content + '<|im_end|>' }}{% endgeneration %}"
    "{% else %}{{ turn.content + '<|im_end|>' }}{% endif %}{{ '\\n' }}{% endfor %}"
)


def work(model: Path, lines: list[str], size: int) -> tuple[float, float, float]:
    """Returns when it began to load, when its first batch was ready, and its chats a second from then on."""
    from transformers import PreTrainedTokenizerFast

    began = time.time()
    tokenizer = PreTrainedTokenizerFast.from_pretrained(model, chat_template=TEMPLATE)
    for start in range(0, len(lines), size):
        chats = [json.loads(line)["messages"] for line in lines[start : start + size]]
        encoded = tokenizer.apply_chat_template(chats, return_assistant_tokens_mask=True)
        assert any(encoded["assistant_masks"][0])
        if start == 0:
            first = time.time()
    return began, first, (len(lines) - size) / (time.time() - first)


def main(_peer: str, setting: str, _case: str, path: str, count: str) -> None:
    size, processes = map(int, setting.split("/"))
    # One process encodes a batch on all cores, and several have a core each.
    os.environ["TOKENIZERS_PARALLELISM"] = str(processes == 1).lower()
    with open(path) as file:
        lines = list(islice(file, int(count)))
    shares = [(Path(path).with_name("smollm2"), lines[index::processes], size) for index in range(processes)]
    with multiprocessing.Pool(processes) as pool:
        results = pool.starmap(work, shares)
    began, first, _ = results[0]
    print(json.dumps({"per_second": sum(rate for *_, rate in results), "first_batch_ms": 1e3 * (first - began)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
