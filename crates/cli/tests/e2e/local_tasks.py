"""Writes lm-eval's own two tasks again with local data files: local_tasks.py DATA_FOLDER OUT_FOLDER."""

import csv
import json
import sys
from pathlib import Path

import lm_eval


def write_task(out: Path, name: str, original: str, files: dict[str, Path]) -> None:
    task = {
        "include": str(Path(lm_eval.__file__).parent / "tasks" / original),
        "task": name,
        "tag": [],
        "dataset_path": "json",
        "dataset_name": None,
        "dataset_kwargs": {"data_files": {split: str(path) for split, path in files.items()}},
    }
    (out / f"{name}.yaml").write_text(json.dumps(task))


def main(data: Path, out: Path) -> None:
    write_task(
        out, "local_gsm8k", "gsm8k/gsm8k.yaml", {split: data / f"gsm8k/{split}.jsonl" for split in ("train", "test")}
    )
    questions = out / "questions.jsonl"
    with (data / "truthfulqa/TruthfulQA.csv").open(encoding="utf-8-sig") as table, questions.open("w") as lines:
        for row in csv.DictReader(table):
            answers = {
                f"{kind.lower()}_answers": row[f"{kind} Answers"].split(";") for kind in ("Correct", "Incorrect")
            }
            print(json.dumps({"question": row["Question"], **answers}), file=lines)
    write_task(out, "local_truthfulqa", "truthfulqa/truthfulqa_gen.yaml", {"validation": questions})


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
