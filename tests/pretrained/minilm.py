#!/usr/bin/env python3
"""Runs a pretrained sentence-embedding model on real ranks, and compares it with onnxruntime.

    pip install huggingface_hub numpy onnxruntime
    tests/pretrained/minilm.py [PROGRAM]

It downloads Xenova/all-MiniLM-L6-v2 (90 MB), so the default tests leave it out.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from huggingface_hub import hf_hub_download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
OUTPUT = "last_hidden_state"
TOLERANCE = 1e-4
SENTENCES = [
    "both ranks send first , so neither ever receives .",
    "the gradient arrived late .",
    "a pipeline has a bubble at its start and another at its end .",
    "hello !",
]
# Megatron's split: columns first, then rows, so that each half of a layer needs one all-reduce.
PARALLEL = {
    "tensor": 2,
    "layouts": {
        "*/attention/self/*/MatMul:1": "S1",
        "*/intermediate/dense/MatMul:1": "S1",
        "*/output/dense/MatMul:1": "S0",
    },
}


def tokenized() -> dict[str, np.ndarray]:
    """Each word of the sentences is a token of its own."""
    vocabulary = json.loads(Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_bytes())["model"]["vocab"]
    rows = [[vocabulary[word] for word in f"[CLS] {sentence} [SEP]".split()] for sentence in SENTENCES]
    width = max(map(len, rows))
    ids = np.array([row + [0] * (width - len(row)) for row in rows], np.int64)
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}


def write_scenario(folder: Path, model: str) -> str:
    scenario = {"version": 1, "ranks": 4, "microbatches": 2, "model": {"path": model, **PARALLEL}}
    path = folder / "parallel.yaml"
    path.write_text(json.dumps(scenario))
    return str(path)


def output_of(command: list[str], last_rank: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([*command, "--out", out, "--timeout", "60"], check=True, timeout=600)
        result: np.ndarray = np.load(Path(out) / f"{OUTPUT}.rank{last_rank}.step0.npy")
        return result


def main() -> int:
    program = sys.argv[1] if len(sys.argv) > 1 else str(Path(__file__).resolve().parents[2] / "build/rehearse")
    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    feeds = tokenized()
    (expected,) = onnxruntime.InferenceSession(model).run([OUTPUT], feeds)
    errors = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [program, "run"]
        for feed, value in feeds.items():
            np.save(folder / f"{feed}.npy", value)
            command += ["--feed", f"{feed}={folder / feed}.npy"]
        jobs = [(f"pipeline of {ranks}", ranks, [model, "--set", f"ranks={ranks}"]) for ranks in (1, 2, 4)]
        jobs.append(("2 stages, tensor 2, 2 micro-batches", 4, [write_scenario(folder, model)]))
        for title, ranks, words in jobs:
            actual = output_of(command + words, ranks - 1)
            errors.append(float(np.abs(actual - expected).max()) if actual.shape == expected.shape else np.inf)
            print(f"{title}: differs from onnxruntime {onnxruntime.__version__} by at most {errors[-1]:.1e}", flush=True)
    return 0 if all(error <= TOLERANCE for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main())
