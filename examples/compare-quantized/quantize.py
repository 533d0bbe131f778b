"""Writes a cached bf16 Llama checkpoint as GGUF, without its tokenizer: quantize.py HUB-NAME TYPE OUTPUT"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray


def read_tensors(path: str) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """NumPy has no bf16, which is the upper half of an f32."""
    content = np.memmap(path, mode="r")
    start = 8 + int(content[:8].view("<u8")[0])
    for name, entry in json.loads(content[8:start].tobytes()).items():
        if name != "__metadata__":
            halves = content[start:][slice(*entry["data_offsets"])].view("<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def main(model: str, layer_type: str, output: str) -> None:
    config = json.loads(Path(hf_hub_download(model, "config.json", local_files_only=True)).read_text())
    writer = gguf.GGUFWriter(output, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_width = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in read_tensors(hf_hub_download(model, "model.safetensors", local_files_only=True)):
        if "q_proj" in name or "k_proj" in name:
            # GGUF keeps the two halves of each rotated pair side by side.
            tensor = (
                tensor.reshape(-1, 2, head_width // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            )
        kind = "F32" if tensor.ndim == 1 else layer_type if ".layers." in name else "Q8_0"
        stored = gguf.GGMLQuantizationType[kind]
        gguf_name = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(gguf_name, gguf.quantize(tensor, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
