"""Writes small random checkpoints, and transformers' hidden states of one clip. It needs torch and transformers."""

from pathlib import Path

import numpy as np

SIZES = {
    **{"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 12},
    **{"conv_dim": [6] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 2},
}
LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
NEAR = {"num_buckets": 12, "max_bucket_distance": 20}
VARIANTS = {
    "wav2vec2-base": ("Wav2Vec2ForCTC", {}),
    "wav2vec2-large": ("Wav2Vec2Model", LARGE),
    "hubert-base": ("HubertModel", {"feat_proj_layer_norm": False}),
    "hubert-large": ("HubertModel", LARGE | {"num_conv_pos_embeddings": 15}),
    "wavlm-base": ("WavLMModel", NEAR),
    "wavlm-large": ("WavLMModel", LARGE | NEAR),
}
WAVEFORM = (0.02 + 0.1 * np.sin(np.arange(10000) ** 1.3 / 99) * np.sin(np.arange(10000) / 999)).astype(np.float32)

if __name__ == "__main__":
    import torch
    import transformers

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    for name, (kind, settings) in VARIANTS.items():
        folder, build = Path(__file__).with_name(name), getattr(transformers, kind)
        model = build(build.config_class(**SIZES | settings)).eval()
        for weights in model.parameters():
            weights += 0.3 * torch.randn_like(weights)
        front = transformers.Wav2Vec2FeatureExtractor(do_normalize=name != "wavlm-base")
        front.save_pretrained(folder)
        model.save_pretrained(folder)
        if "hubert" in name:  # As the published ones are stored.
            (folder / "model.safetensors").unlink()
            older = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
            named = model.state_dict()
            for new, old in older.items():
                named = {key.replace(new, old): value for key, value in named.items()}
            torch.save(named, folder / "pytorch_model.bin")
        inputs = front(WAVEFORM, sampling_rate=16000, return_tensors="pt").input_values
        found = model.base_model(inputs, output_hidden_states=True)
        # Releases differ on whether the last of hidden_states has been through the final norm.
        np.save(folder / "states.npy", torch.cat([*found.hidden_states[:-1], found.last_hidden_state]).numpy())
