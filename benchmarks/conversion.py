"""Compare a converted model's next-token probabilities with those of the original.

    pip install torch transformers
    python benchmarks/conversion.py local:tiny

Both sides render the chat themselves, so this checks the template and the tokenizer too.
Q8_0 shows whether the conversion is right, and Q4_0 what four bits lose.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

import huggingface_hub
import numpy as np
import torch
import transformers

import townhall
from townhall.core.model import LABELS, Message, format_choice_prompt
from townhall.models.asking import CHOICE_LEAD
from townhall.models.embedded.catalogue import CATALOGUE
from townhall.models.embedded.convert import convert

PEOPLE = ["You are 71, a retired farmer.", "You are Zoë, 24, and earn $110,000 in Köln."]
QUESTIONS = {
    "How often do you shop online?": ("Daily", "Weekly", "Never"),
    "What is 17 + 25?": ("32", "42", "52", "43"),
    "Is a tomato a fruit?": ("Yes", "No"),
    "Where would you rather live?": ("A city", "A suburb", "The countryside"),
}
REQUESTS = [
    townhall.Request(
        messages=(Message("system", person), Message("user", format_choice_prompt(text, options))),
        options=options,
        lead=CHOICE_LEAD,
        max_tokens=1,
    )
    for person in PEOPLE
    for text, options in QUESTIONS.items()
]


async def run_converted(file):
    async with townhall.convene(model=str(file), out=file.parent) as scope:
        return [await scope.choose(request) for request in REQUESTS]


def run_original(source):
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    for request in REQUESTS:
        chat = [{"role": message.role, "content": message.text} for message in request.messages]
        text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        ids = tokenizer(
            text + request.lead, add_special_tokens=False, return_tensors="pt"
        ).input_ids
        letters = [tokenizer.encode(f" {label}")[-1] for label in LABELS[: len(request.options)]]
        with torch.no_grad():
            yield ids.shape[1], model(ids).logits[0, -1, letters].softmax(0).numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=CATALOGUE)
    parser.add_argument("--as", dest="quantisations", nargs="+", default=["Q8_0", "Q4_0"])
    args = parser.parse_args()
    entry = CATALOGUE[args.name]
    source = Path(huggingface_hub.snapshot_download(entry.repo, revision=entry.revision))
    reference = list(run_original(source))
    for quantisation in args.quantisations:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.gguf")
            options = {"quantisation": quantisation, "pretokenizer": entry.pretokenizer}
            convert(source, file, progress=lambda done, total: None, **options)
            pairs = list(zip(asyncio.run(run_converted(file)), reference, strict=True))
        distances = [np.abs(ours.probabilities - theirs).sum() / 2 for ours, (_, theirs) in pairs]
        same = sum(np.argmax(ours.probabilities) == theirs.argmax() for ours, (_, theirs) in pairs)
        tokens = sum(ours.usage.prompt_tokens == length for ours, (length, _) in pairs)
        print(f"{quantisation}, {len(pairs)} prompts: {tokens} same length, {same} same choice,")
        print(f"  total-variation distance {np.mean(distances):.3f}, at most {max(distances):.3f}")


if __name__ == "__main__":
    main()
