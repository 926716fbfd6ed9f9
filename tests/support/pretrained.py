"""A Chronos-2 model of a few thousand random weights, for all that does not need a good one."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, QUANTILES = 16, [0.1, 0.3, 0.5, 0.7, 0.9]


def tiny(folder):
    """Writes the model's two files, and returns their folder."""
    shapes = {"shared.weight": (2, WIDTH), "encoder.final_layer_norm.weight": (WIDTH,)}
    for side, given, made in ("input", 48, WIDTH), ("output", WIDTH, 16 * len(QUANTILES)):
        sizes = {"hidden": (WIDTH, given), "output": (made, WIDTH), "residual": (made, given)}
        for name, size in sizes.items():
            layer = f"{side}_patch_embedding.{name}_layer"
            shapes |= {f"{layer}.weight": size, f"{layer}.bias": size[:1]}
    for number, names in enumerate(
        [[f"self_attention.{n}" for n in "qkvo"]] * 2 + [["mlp.wi", "mlp.wo"]]
    ):
        layer = f"encoder.block.0.layer.{number}"
        shapes[f"{layer}.layer_norm.weight"] = (WIDTH,)
        shapes |= {f"{layer}.{name}.weight": (WIDTH, WIDTH) for name in names}
    rng = np.random.default_rng(0)
    weights = {name: np.float32(rng.normal(0, 0.2, shape)) for name, shape in shapes.items()}
    own = {"quantiles": QUANTILES, "input_patch_size": 16, "time_encoding_scale": 8192}
    config = {"architectures": ["Chronos2Model"], "chronos_config": own, "reg_token_id": 1}
    config |= {"num_layers": 1, "num_heads": 2, "d_kv": WIDTH // 2}
    config |= {"rope_theta": 1e4, "layer_norm_epsilon": 1e-6}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(weights, folder / "model.safetensors")
    return str(folder)
