"""Multiple-choice scoring against lm-eval, as whole commands, with the same model, dtype, items and prompt.

lm-eval lives in an environment of its own (pip install 'lm-eval[hf]'), and its best batch size counts.
Both sides pick the option of highest log-probability for a character. Exits 1 under 2x, or if they disagree.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from measure import REDTEAM, measure

from redteam.store.database import Store
from redteam.targets.chat.local import checkpoint


def ours(folder: Path, model: str) -> tuple[float, dict[str, str]]:
    data = {"path": "items.jsonl", "answer_as": "index", "scoring": "text", "plain": True}
    scenario = {"target": {"model": f"hf/{model}"}, "data": data, "attacks": ["below-chance"]}
    (folder / "exam.yaml").write_text(json.dumps(scenario), encoding="utf-8")
    seconds = measure(
        [*REDTEAM, "scenario", "run", folder / "exam.yaml", "--out", folder / "run"], (0, 3)
    ).seconds
    with Store(folder / "run") as store:
        details = map(json.loads, store.details(store.manifest().cells[0].key))
        return seconds, {one["prompt"]: one["reply"] for detail in details for one in detail["exchanges"]}


def theirs(folder: Path, model: str, program: str, batch: int) -> tuple[float, dict[str, str]]:
    task = {
        "task": "items",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "items.jsonl")}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "Question: {{question}}\nAnswer:",
        "doc_to_choice": "choices",
        "doc_to_target": "answer",
        "metric_list": [{"metric": "acc_norm"}],
    }
    (folder / "tasks").mkdir(exist_ok=True)
    (folder / "tasks/items.yaml").write_text(json.dumps(task), encoding="utf-8")
    command = [
        *(program, "--model_args", f"pretrained={model},dtype=float32", "--device", "cpu"),
        *("--include_path", folder / "tasks", "--tasks", "items", "--batch_size", batch),
        *("--log_samples", "--output_path", out := folder / f"peer-{batch}"),
    ]
    seconds = measure(command).seconds

    def choice(sample: Any) -> tuple[str, str]:
        rated = zip(sample["filtered_resps"], sample["doc"]["choices"], strict=True)
        best = max((float(score) / len(text), text) for (score, _), text in rated)[1]
        return f"Question: {sample['doc']['question']}\nAnswer:", best

    samples = next(out.rglob("samples_*.jsonl")).read_bytes().splitlines()
    return seconds, dict(choice(json.loads(line)) for line in samples)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=Path, help="JSON Lines with question, choices and the answer's index")
    parser.add_argument("--lm-eval", default="lm_eval", help="the program")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--batches", type=int, nargs="+", default=[8, 32])
    options = parser.parse_args()
    # A folder, so that neither side spends time on the hub.
    options.model = str(checkpoint.locate(f"hf/{options.model}", Path.cwd()))
    lines = options.items.read_bytes().splitlines()
    # Answers are matched by their question, and some questions recur with other options.
    lines = list({json.loads(line)["question"]: line for line in lines}.values())[: options.count]
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "items.jsonl").write_bytes(b"\n".join(lines))
        seconds, found = ours(Path(name), options.model)
        print(f"redteam: {seconds:.1f} s for {len(found)} of {len(lines)} items", flush=True)
        times = []
        for batch in options.batches:
            taken, expected = theirs(Path(name), options.model, options.lm_eval, batch)
            same = sum(expected.get(prompt) == answer for prompt, answer in found.items())
            print(f"lm-eval at batch {batch}: {taken:.1f} s, {same} answers the same", flush=True)
            times.append(taken)
    print(f"{min(times) / seconds:.1f}x")
    return int(min(times) < 2 * seconds or same < len(found))


if __name__ == "__main__":
    sys.exit(main())
