"""Writes fields.json: pixels of the fields that pyts makes, resized by PyTorch, for test_field."""
import json
from pathlib import Path

import numpy as np
import torch
from pyts.image import GramianAngularField

PIXELS = 40
# Kind, range, window, aggregated size and resized size.
CASES = [("gadf", "unit", 400, 400, 400), ("gadf", "unit", 400, 300, 224),
         ("gasf", "unit", 300, 300, 112), ("gadf", "signed", 400, 37, 37),
         ("gasf", "signed", 100, 49, 64)]


def main() -> None:
    random = np.random.default_rng(1)
    samples = random.integers(-999, 1000, 400)
    cases = []
    for kind, span, window, size, resized in CASES:
        encoder = GramianAngularField(size, sample_range=(0, 1) if span == "unit" else (-1, 1),
                                      method=kind[2])
        field = torch.tensor(encoder.transform(samples[None, :window].astype(float)))
        image = torch.nn.functional.interpolate(field[None], resized, mode="bilinear",
                                                antialias=True)[0, 0]
        places = [(0, resized - 1), *random.integers(resized, size=(PIXELS, 2)).tolist()]
        cases.append({"kind": kind, "range": span, "window": window, "size": size,
                      "resized": resized,
                      "pixels": [[i, j, round(image[i, j].item(), 7)] for i, j in places]})
    text = json.dumps({"samples": samples.tolist(), "cases": cases}, separators=(",", ":"))
    Path(__file__).with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    main()
