"""The same networks on PyTorch and `transformers`. It imports nothing of GMM Studio.

python transformers_script.py segment PHOTO MASK
python transformers_script.py encode INPUTS.npz OUTPUTS.npz
python transformers_script.py generate PICTURE OBJECTS
"""

import sys
import time

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, Sam2Model, WhisperFeatureExtractor, pipeline

DINOV2, WHISPER = "facebook/dinov2-with-registers-small", "openai/whisper-tiny"
SAM = "facebook/sam2.1-hiera-tiny"
PATCHES, PATCH, LEADING_TOKENS = 1200, 14, 5
REPEATS = 3


def as_input(rgb: np.ndarray) -> torch.Tensor:
    standard = (rgb - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(standard, dtype=torch.float32).permute(2, 0, 1)[None]


def patch_tokens(model: torch.nn.Module, rgb: np.ndarray) -> np.ndarray:
    return model(as_input(rgb)).last_hidden_state[0, LEADING_TOKENS:].numpy()


def segment(photo: str, mask: str) -> None:
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    picture = Image.open(photo).convert("RGB")
    columns, rows = (
        round(side * (PATCHES / np.prod(picture.size)) ** 0.5) for side in picture.size
    )
    rgb = np.asarray(picture.resize((columns * PATCH, rows * PATCH))) / 255
    tokens = patch_tokens(AutoModel.from_pretrained(DINOV2), rgb)
    labels = GaussianMixture(6, random_state=0).fit_predict(PCA(8).fit_transform(tokens))
    small = Image.fromarray(labels.reshape(rows, columns).astype(np.uint8))
    small.resize(picture.size, Image.Resampling.NEAREST).save(mask)


def generate(picture: str, objects: str) -> None:
    """Automatic masks by the defaults. Smaller ones go on top, and the ground is left out."""
    image = Image.open(picture).convert("RGB")
    masks = [np.asarray(mask) for mask in pipeline("mask-generation", SAM)(image)["masks"]]
    numbers = np.zeros(image.size[::-1], np.uint16)
    for number, mask in enumerate(sorted(masks, key=lambda mask: -mask.sum()), 1):
        numbers[mask] = number if mask.mean() < 0.1 else 0
    Image.fromarray(numbers).save(objects)


def encode(inputs: str, outputs: str) -> None:
    given, dinov2 = dict(np.load(inputs)), AutoModel.from_pretrained(DINOV2)
    whisper = AutoModel.from_pretrained(WHISPER).encoder
    whisper.layers, whisper.layer_norm = whisper.layers[:3], torch.nn.Identity()
    extractor = WhisperFeatureExtractor()

    def listen() -> np.ndarray:
        log_mel = extractor(given["samples"], sampling_rate=16_000, return_tensors="pt")
        states = whisper(log_mel.input_features, output_hidden_states=True).hidden_states
        return torch.cat(states[2:], dim=2)[0].numpy()

    sam = Sam2Model.from_pretrained(SAM)

    def outline() -> np.ndarray:
        middle = torch.tensor([[[[511.5, 511.5]]]])
        return sam(as_input(given["square"]), input_points=middle).pred_masks.numpy()

    calls = {"DINOv2": lambda: patch_tokens(dinov2, given["rgb"]), "Whisper": listen}
    results = {}
    for name, call in (calls | {"SAM": outline}).items():
        times = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            results[name] = call()
            times.append(time.perf_counter() - began)
        results[f"{name} seconds"] = min(times)
    np.savez(outputs, **results)


if __name__ == "__main__":
    with torch.inference_mode():
        {"segment": segment, "encode": encode, "generate": generate}[sys.argv[1]](*sys.argv[2:])
