"""Small networks with random weights, stored under the publishers' names."""

import hashlib
from dataclasses import replace
from itertools import pairwise

import numpy as np
from safetensors.numpy import save

WIDTH, HIDDEN = 128, 64
DINOV2_DEPTH, WHISPER_DEPTH = 2, 3


def _filled(layers, norms, others):
    rng = np.random.RandomState(0)
    tensors = {name: rng.normal(0, 0.1, shape) for name, shape in others.items()}
    for name, shape in layers.items():
        tensors[f"{name}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        if "k_proj" not in name:
            tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    for name in norms:
        tensors[f"{name}.weight"], tensors[f"{name}.bias"] = rng.normal([[1], [0]], 0.1, (2, WIDTH))
    return {name: values.astype(np.float32) for name, values in tensors.items()}


def dinov2_tensors():
    layers, norms = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14)}, ["layernorm"]
    counts = {"cls_token": 1, "register_tokens": 4, "position_embeddings": 1 + 5 * 5}
    others = {f"embeddings.{name}": (1, count, WIDTH) for name, count in counts.items()}
    for at in (f"encoder.layer.{index}" for index in range(DINOV2_DEPTH)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{at}.attention.{name}"] = (WIDTH, WIDTH)
        layers |= {f"{at}.mlp.fc1": (WIDTH, WIDTH), f"{at}.mlp.fc2": (WIDTH, WIDTH)}
        norms += [f"{at}.norm1", f"{at}.norm2"]
        others |= {f"{at}.layer_scale{n}.lambda1": (WIDTH,) for n in (1, 2)}
    return _filled(layers, norms, others)


def whisper_tensors():
    layers, norms = {"conv1": (WIDTH, 80, 3), "conv2": (WIDTH, WIDTH, 3)}, []
    for at in (f"layers.{index}" for index in range(WHISPER_DEPTH)):
        for name in ("q", "k", "v", "out"):
            layers[f"{at}.self_attn.{name}_proj"] = (WIDTH, WIDTH)
        layers |= {f"{at}.fc1": (HIDDEN, WIDTH), f"{at}.fc2": (WIDTH, HIDDEN)}
        norms += [f"{at}.self_attn_layer_norm", f"{at}.final_layer_norm"]
    tensors = _filled(layers, norms, {"embed_positions.weight": (1500, WIDTH)})
    return {f"model.encoder.{name}": values for name, values in tensors.items()}


def sam_tensors():
    """SAM's twelve blocks, 8 to 64 wide, and a decoder that is 64 wide."""
    root, widths = "vision_encoder.backbone", [8] * 2 + [16] * 2 + [32] * 7 + [64] * 2
    layers, norms = {f"{root}.patch_embed.projection": (8, 3, 7, 7)}, {}
    for index, (old, new) in enumerate(pairwise(widths)):
        own = {"attn.qkv": (3 * new, old), "attn.proj": (new, new), "mlp.proj_in": (4 * new, new)}
        own |= {"mlp.proj_out": (new, 4 * new)} | ({"proj": (new, old)} if new > old else {})
        layers |= {f"{root}.blocks.{index}.{name}": shape for name, shape in own.items()}
        norms |= {f"{root}.blocks.{index}.layer_norm{n}": w for n, w in ((1, old), (2, new))}
    layers |= {f"vision_encoder.neck.convs.{i}": (64, 64 >> i, 1, 1) for i in range(4)}

    decoder = {"conv_s0": (8, 64, 1, 1), "conv_s1": (16, 64, 1, 1)}
    attentions = {"transformer.final_attn_token_to_image": 32}
    norms |= {"mask_decoder.transformer.layer_norm_final_attn": 64}
    norms |= {"mask_decoder.upscale_layer_norm": 16}
    for at in ("transformer.layers.0", "transformer.layers.1"):
        attentions[f"{at}.self_attn"] = 64
        attentions |= {f"{at}.cross_attn_{way}": 32 for way in ("token_to_image", "image_to_token")}
        decoder |= {f"{at}.mlp.proj_in": (64, 64), f"{at}.mlp.proj_out": (64, 64)}
        norms |= {f"mask_decoder.{at}.layer_norm{n}": 64 for n in range(1, 5)}
    for at, width in attentions.items():
        decoder |= {f"{at}.{n}_proj": (width, 64) for n in "qkv"} | {f"{at}.o_proj": (64, width)}
    heads = {f"output_hypernetworks_mlps.{i}": 8 for i in range(4)} | {"iou_prediction_head": 4}
    for at, width in heads.items():
        decoder |= {f"{at}.{name}": (64, 64) for name in ("proj_in", "layers.0")}
        decoder[f"{at}.proj_out"] = (width, 64)
    layers |= {f"mask_decoder.{name}": shape for name, shape in decoder.items()}

    others = {f"{root}.pos_embed": (1, 8, 7, 7), f"{root}.pos_embed_window": (1, 8, 8, 8)}
    others |= {f"{name}.bias": shape[:1] for name, shape in layers.items() if "k_proj" in name}
    others |= {
        f"{name}.{part}": (width,) for name, width in norms.items() for part in ("weight", "bias")
    }
    for at, shape in (("upscale_conv1", (64, 16, 2, 2)), ("upscale_conv2", (16, 8, 2, 2))):
        others |= {f"mask_decoder.{at}.weight": shape, f"mask_decoder.{at}.bias": shape[1:2]}
    for at, rows in (
        ("mask_decoder", {"obj_score_token": 1, "iou_token": 1, "mask_tokens": 4}),
        ("prompt_encoder", {"point_embed": 4, "no_mask_embed": 1, "not_a_point_embed": 1}),
    ):
        others |= {f"{at}.{name}.weight": (count, 64) for name, count in rows.items()}
    others |= {"shared_image_embedding.positional_embedding": (2, 32)}
    tensors = _filled(layers, [], others | {"no_memory_embedding": (1, 1, 64)})
    return tensors | {f"{name}.weight": 1 + tensors[f"{name}.weight"] for name in norms}


def pinned(weights, tensors):
    """The contents of a file, and `weights` with its size and checksum."""
    contents = save(tensors)
    digest = hashlib.sha256(contents).hexdigest()
    return contents, replace(weights, sha256=digest, size=len(contents), width=WIDTH)


NETWORKS = {"DINOV2": dinov2_tensors, "SAM": sam_tensors, "WHISPER": whisper_tensors}
