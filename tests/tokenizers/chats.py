"""Writes model folders, each with seeded chats and what `transformers` makes of them.

    chats.py SMOLLM2_FOLDER OUT CHATS [--all]

The templates are SmolLM2's own, and those of other models that the package `trl` ships. Each of the latter gets a small
tokenizer of its model's kind, which is trained here.
"""

import datetime
import importlib.util
import json
import random
import re
import shutil
import sys
from pathlib import Path

from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    trainers,
)
from transformers import PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

PLAY = (Path(__file__).parents[2] / "examples/pretrain/coriolanus.txt").read_text()
TEMPLATES = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"

CHATML = r"<\|im_start\|>assistant\n(.*?<\|im_end\|>)"
LLAMA = r"<\|start_header_id\|>assistant<\|end_header_id\|>\n\n(.*?<\|eot_id\|>)"
GEMMA = r"<start_of_turn>model\n(.*?<end_of_turn>)"
MISTRAL = r"(?:\[/INST\]|\[/TOOL_RESULTS\])(?!\[INST\]|\[TOOL_RESULTS\])(.*?</s>)"
# For each template: its kind of tokenizer, where its answers lie, and whether it has tools.
STYLES = {
    "llama3": ("llama", LLAMA, False),
    "llama3_1": ("llama", LLAMA, True),
    "llama3_2": ("llama", LLAMA, True),
    "qwen3": ("qwen", CHATML, True),
    "gemma": ("gemma", GEMMA, False),
    "gemma3": ("gemma", GEMMA, False),
    "mistral_7b_v0_3": ("mistral", MISTRAL, True),
}

BLANKS = ["", "", "", " ", "  ", "\n", "\n\n", "\t", "\r\n", " \n", "\u00a0", "\u3000", "\x1c"]
WORDS = [
    *["the", "people", "don't", "I'LL", "1234567", "3.14", "...", "Straße", "İstanbul", "ΟΔΟΣ", "привет", "مرحبا", "שָׁלוֹם", "नमस्ते", "สวัสดี", "你好，世界", "こんにちは", "한국어"],
    *["😀", "👩\u200d👩\u200d👧\u200d👦", "é", "한", "ｆｕｌｌ", "<b>x</b>", "a[0]", '"quoted"', "back\\slash", "{{x}}", "{%y%}", "assistant", "▁"],
    *["\n", "\n\n", "  ", "\n\n1."],
]
SCHEMA = {"type": "object", "properties": {"zone": {"type": "string", "description": "A city's <name> & café"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Looks it up", "parameters": SCHEMA}}]


class FixedDate(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return cls(2026, 3, 4)


def trained(kind):
    """A small tokenizer that normalizes and splits as the real one does."""
    if kind in ("llama", "qwen"):
        tokenizer = Tokenizer(models.BPE(ignore_merges=kind == "llama"))
        digits = r"\p{N}{1,3}" if kind == "llama" else r"\p{N}"
        words = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
        rest = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        split = pre_tokenizers.Split(Regex(f"{words}|{digits}|{rest}"), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
        tokenizer.normalizer = normalizers.NFC() if kind == "qwen" else None
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(vocab_size=900, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    else:
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
        if kind == "gemma":
            tokenizer.normalizer = normalizers.Replace(" ", "▁")
        else:
            tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
        tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
        single_bytes = [f"<0x{byte:02X}>" for byte in range(256)]
        trainer = trainers.BpeTrainer(vocab_size=900, special_tokens=["<unk>", *single_bytes], show_progress=False)
    tokenizer.train_from_iterator([*PLAY.splitlines(True), *["a\n\n\n\nb  \n\n"] * 200], trainer)
    file = json.loads(tokenizer.to_str())
    file["added_tokens"] = file["added_tokens"][:1]
    return json.dumps(file)


def write_model(folder, file, template):
    tokenizer = Tokenizer.from_str(file)
    spelled = r"<[|｜][\w▁]+[|｜]>|<\|\w+>|<\w+\|>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,}\]"
    tokenizer.add_special_tokens(sorted(set(re.findall(spelled, template))))
    tokenizer.add_tokens([token for token in ["<think>", "</think>", "<tool_call>", "</tool_call>"] if token in template])
    model = PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=template)
    model.save_pretrained(folder)


def make_chat(rng, has_tools):
    """A chat, and a word from each of the assistant's messages and from each of the others."""
    messages, words = [], {True: [], False: []}

    def text(role):
        word = f"{role[0]}{len(words[True]) + len(words[False])}q"
        words[role == "assistant"].append(word)
        parts = [word, *rng.choices(WORDS, k=rng.randrange(9))]
        rng.shuffle(parts)
        return rng.choice(BLANKS) + " ".join(parts) + rng.choice(BLANKS)

    def say(role, **more):
        messages.append({"role": role, "content": text(role), **more})

    uses_tools = has_tools and rng.random() < 0.4
    if rng.random() < 0.4:
        say("system")
    for _ in range(rng.randint(1, 4)):
        say("user")
        if uses_tools and rng.random() < 0.6:
            arguments = {"zone": text("assistant"), "days": [1, 2.5, 1e-05, None, True, text("assistant")], "at": {}}
            call = {"id": "a1b2c3d4e", "type": "function", "function": {"name": "weather", "arguments": arguments}}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            say("tool", tool_call_id="a1b2c3d4e")
        say("assistant")
        thinks = rng.random()
        if thinks < 0.15:
            messages[-1]["reasoning_content"] = text("assistant")
        elif thinks < 0.3:
            messages[-1]["content"] = f"<think>\n{text('assistant')}\n</think>\n\n{messages[-1]['content']}"
        elif thinks < 0.35:
            messages[-1]["content"] = rng.choice(BLANKS)
    if rng.random() < 0.1:
        say("user")
    return {"messages": messages, "tools": TOOLS if uses_tools else None}, words


def mask_by_pattern(model, text, pattern):
    spans = [match.span(1) for match in re.finditer(pattern, text, re.DOTALL)]
    offsets = model(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    return [int(any(start < high and low < end for low, high in spans)) for start, end in offsets]


def write_cases(folder, count, pattern, has_tools):
    # `AutoTokenizer` would replace SmolLM2's pre-tokenizer with GPT-2's.
    model, rng = PreTrainedTokenizerFast.from_pretrained(folder), random.Random(folder.name)
    is_marked = re.search(r"\{%-?\s*generation", model.chat_template) is not None
    with open(folder / "cases.jsonl", "w") as out:
        for _ in range(count):
            chat, words = make_chat(rng, has_tools)
            case = {"chat": chat, "learned": words[True], "given": words[False]}

            def apply(chat=chat, **options):
                return model.apply_chat_template(chat["messages"], tools=chat["tools"], **options)

            try:
                encoded = apply(return_assistant_tokens_mask=is_marked)
                case |= {"ids": encoded["input_ids"], "mask": encoded.get("assistant_masks")}
                case["prompt"] = apply(add_generation_prompt=True)["input_ids"]
            except Exception as refusal:  # noqa: BLE001 - a template may fail in any way.
                case["refusal"] = str(refusal)
            if pattern and not is_marked and "ids" in case:
                case["mask"] = mask_by_pattern(model, apply(tokenize=False), pattern)
            print(json.dumps(case), file=out)


def main(smollm2, out, count, *flags):
    chat_template_utils.datetime = FixedDate
    out, count = Path(out), int(count)
    write_cases(Path(shutil.copytree(smollm2, out / "smollm2-own")), 4 * count, CHATML, False)
    files = {kind: trained(kind) for kind in ["llama", "qwen", "gemma", "mistral"]}
    styles = {**STYLES, **{f"{name}_training": style for name, style in STYLES.items()}}
    if "--all" in flags:
        styles = {path.stem: ("qwen", None, True) for path in TEMPLATES.glob("*.jinja")} | styles
    for name, (kind, pattern, has_tools) in styles.items():
        write_model(out / name, files[kind], (TEMPLATES / f"{name}.jinja").read_text())
        write_cases(out / name, count, pattern, has_tools)


if __name__ == "__main__":
    main(*sys.argv[1:])
