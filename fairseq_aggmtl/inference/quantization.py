"""Writes a CTranslate2 model, with int8 weights that no CPU's matrix multiplication overflows.

Without VNNI instructions, oneDNN multiplies two adjacent weights by unsigned 8-bit inputs and adds
the products in 16 bits. Under CTranslate2's own scales that sum saturates, which lowers BLEU.
"""

from pathlib import Path
from typing import Any

import numpy as np


def save_spec(spec: Any, directory: Path, quantization: str) -> None:
    from ctranslate2.specs.model_spec import visit_spec

    def quantize_variable(layer: Any, name: str, value: Any) -> None:
        if name.endswith("/weight"):
            layer.weight, layer.weight_scale = quantize_rows(value)

    if quantization == "int8":
        visit_spec(spec, quantize_variable)
    spec.validate()
    spec.optimize()  # which stores equal variables once
    directory.mkdir()
    spec.save(str(directory))


def quantize_rows(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The int8 rows and their scales. The sum of each pair of columns is from -128 to 128."""
    pair_sums = np.add.reduceat(weight, np.arange(0, weight.shape[1], 2), axis=1)
    peaks = np.maximum(np.abs(weight).max(1), np.abs(pair_sums).max(1))
    scales = 127 / np.where(peaks > 1e-20, peaks, 127)
    return np.rint(weight * scales[:, None]).astype(np.int8), scales
