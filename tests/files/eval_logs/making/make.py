"""Make the logs beside this folder. Run it here, with lm-eval and inspect-ai installed.

They were made with lm-eval 0.4.13 and inspect-ai 0.3.298. What describes the machine is taken out.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes, match
from inspect_ai.solver import generate, solver

SUMS = [(2, 3), (4, 4), (7, 1)]


@solver
def flaky():
    async def solve(state, generate):
        if (state.model.name, state.sample_id, state.epoch) == ("weak", "q2", 2):
            raise RuntimeError("the server is down")
        return state

    return solve


def mock_model(name):
    def reply(messages, *_):
        a, b = map(int, messages[-1].text.rstrip("=").split("+"))
        text = f"{a + b}" if name == "strong" or a == 2 else "8 or 9" if a == 4 else "no idea"
        output = ModelOutput.from_content(name, text)
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output

    return get_model(f"mockllm/{name}", custom_outputs=reply, memoize=False)


def make_inspect():
    for name, form in (("strong", "eval"), ("weak", "json")):
        task = inspect_ai.Task(
            name="sums",
            dataset=[
                Sample(f"{a}+{b}=", target=f"{a + b}", id=f"q{i}") for i, (a, b) in enumerate(SUMS)
            ],
            solver=[flaky(), generate()],
            scorer=[match(), includes()],
            epochs=2,
            fail_on_error=False,
        )
        with tempfile.TemporaryDirectory() as folder:
            [log] = inspect_ai.eval(task, model=mock_model(name), log_dir=folder, display="none")
            log = read_eval_log(log.location)
        log.eval.revision = None
        for sample in log.samples:
            sample.events = []
            if sample.error:
                sample.error.traceback = sample.error.traceback_ansi = ""
        write_eval_log(log, f"../inspect/{name}.{form}", format=form)


def make_harness():
    for seed in "12":
        command = (
            f"-m lm_eval --model dummy --model_args pretrained=acme/model-{seed} --seed {seed} "
            "--tasks pick_sum,say_sum --include_path tasks --log_samples --output_path ../harness"
        )
        subprocess.run([sys.executable, *command.split()], check=True)
    for path in Path("../harness").glob("*/results_*.json"):
        results = json.loads(path.read_text())
        del results["pretty_env_info"]
        path.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    make_inspect()
    make_harness()
