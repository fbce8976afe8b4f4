"""T* for 1,000 linear arms in 20 dimensions, as a multiple of the time for 1,000 plain arms."""

import time

import numpy as np

import purex
from purex.native.pacing import expect_a_large_job

N_ARMS, DIMENSION, SEEDS = 1000, 20, 3


def features_of(shape, rng):
    normal = rng.normal(size=(N_ARMS, DIMENSION))
    return {
        "normal": normal,
        "on a sphere": normal / np.linalg.norm(normal, axis=1)[:, None],
        "positive": rng.uniform(size=normal.shape),
        "zeros and ones": 1.0 * (normal > 0),
        "in clusters": normal[rng.integers(25, size=N_ARMS)] + 0.02 * normal,
        "of rank 10": normal[:, :10] @ rng.normal(size=(10, DIMENSION)),
    }[shape]


def seconds(structure, model):
    start = time.process_time()
    bound = purex.lower_bound(structure, model)
    assert bound.gap <= 1e-6
    assert np.isfinite(bound.characteristic_time)
    return time.process_time() - start


QUESTIONS = {
    "Best arm": purex.LinearBestArm,
    "Threshold": lambda features: purex.LinearThreshold(features, 0.5),
    "Top 5": lambda features: purex.LinearTopM(features, 5),
}
SHAPES = ("normal", "on a sphere", "positive", "zeros and ones", "in clusters", "of rank 10")

# These compile the kernels.
expect_a_large_job()
seconds(purex.BestArm(3), [0, 1, 2])
for ask in QUESTIONS.values():
    seconds(ask(np.eye(40)), np.arange(40))

means = np.random.default_rng(0).uniform(0, 0.7, N_ARMS)
means[N_ARMS // 2] = 1
plain = seconds(purex.BestArm(N_ARMS), means)
print(f"{N_ARMS:,} plain arms: {plain:.2f} s. Each ratio is the worst of {SEEDS} seeds.\n")
print(f"| Features | {' | '.join(QUESTIONS)} |\n|---|{'---|' * len(QUESTIONS)}")
for shape in SHAPES:
    generators = map(np.random.default_rng, range(SEEDS))
    problems = [(features_of(shape, rng), rng.normal(size=DIMENSION)) for rng in generators]
    worst = [max(seconds(ask(x), theta) for x, theta in problems) for ask in QUESTIONS.values()]
    print(f"| {shape} | {' | '.join(f'{each / plain:.2f}×' for each in worst)} |")

# When every arm is equally far from the threshold, the design needs the most arms and pieces.
sphere = features_of("on a sphere", np.random.default_rng(0))
hardest = seconds(purex.LinearThreshold(sphere, 1), np.zeros(DIMENSION))
print(f"\nEvery arm equally hard: {hardest / plain:.2f}×")
