"""Choose among six prompts for google/flan-t5-small, on 300 generated questions.

    pip install torch transformers
    python examples/choose_prompt.py

The model is a download of about 300 MB, and runs on one core.
"""

import argparse
import csv
import random
import sys

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import purex

MODEL = "google/flan-t5-small"
PROMPTS = {
    "bare": "{story} {question}",
    "question first": "{question} {story}",
    "labelled": "Context: {story}\nQuestion: {question}\nAnswer:",
    "instruction": "Read the story and answer the question.\n\n{story}\n\n{question}",
    "one word": "{story}\n{question} Answer with one word.",
    "options": "{story}\n{question}\nOPTIONS:\n{options}",
}

NAMES = ["Anna", "Ben", "Clara", "David", "Emma", "Frank", "Grace", "Henry"]
ROOMS = ["kitchen", "garden", "office", "garage", "library", "bedroom"]
VERBS = ["went to", "walked to", "moved to", "ran to"]


def new_question(rng):
    """People move from room to room. Where is one of them at the end?"""
    people, rooms = rng.sample(NAMES, 3), rng.sample(ROOMS, rng.randint(3, 4))
    moves = [(rng.choice(people), room) for room in rooms]
    person = rng.choice(moves)[0]
    return {
        "story": " ".join(f"{who} {rng.choice(VERBS)} the {room}." for who, room in moves),
        "question": f"Where is {person} now?",
        "options": "\n".join(f"- {room}" for room in sorted(rooms)),
        "answer": dict(moves)[person],
    }


def new_scorer():
    """A function from the index of a prompt and a question to whether the model gets it right."""
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    templates = list(PROMPTS.values())

    def score(arm, item):
        inputs = tokenizer(templates[arm].format(**item), return_tensors="pt")
        [tokens] = model.generate(**inputs, max_new_tokens=4, do_sample=False)
        reply = tokenizer.decode(tokens, skip_special_tokens=True).lower()
        return [room for room in ROOMS if room in reply] == [item["answer"]]

    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--store", help="keep the scores in this file, and go on from it")
    parser.add_argument("--all", action="store_true", help="score everything, and print a table")
    options = parser.parse_args()
    rng = random.Random(0)
    questions = [new_question(rng) for _ in range(300)]
    score = new_scorer()

    if options.all:
        table = csv.writer(sys.stdout)
        table.writerow(PROMPTS)
        table.writerows(
            [int(score(arm, item)) for arm in range(len(PROMPTS))] for item in questions
        )
        return
    result = purex.run(
        purex.BestArm(len(PROMPTS), purex.Bernoulli(), epsilon=0.02),
        score,
        delta=0.05,
        seed=0,
        items=questions,
        arms=list(PROMPTS),
        store=options.store,
    )
    print(result)


if __name__ == "__main__":
    main()
