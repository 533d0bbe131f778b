"""Checkpoints of random codes in each quantization scheme, and the values that they stand for, in NumPy.

A scheme takes a RandomState and a weight's shape. It gives the stored tensors, by how their names go on
from the module's, and the values. tools/check/stored_types.py compares with the libraries themselves.
"""

import json
from functools import partial

import families
import numpy as np

FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], "f4")
DTYPES = {"f4": "F32", "f2": "F16", "i1": "I8", "i4": "I32", "i8": "I64", "u1": "U8", "u4": "U32"}
# NumPy has no floats of 8 bits, so these types of one byte stand in.
DTYPES |= {"S1": "F8_E4M3", "V1": "F8_E5M2"}


def e4m3(codes):
    exponent, fraction = (codes >> 3 & 15).astype(int), codes & 7
    size = np.where(exponent == 0, fraction / 512, (8 + fraction) * np.exp2(exponent - 10))
    return np.where(codes < 128, size, -size).astype("f4")


def packed(codes, bits, dtype="i4", axis=-1):
    stream = np.moveaxis(codes, axis, -1)[..., None] >> np.arange(bits) & 1
    words = np.packbits(stream.reshape(*stream.shape[:-2], -1), axis=-1, bitorder="little")
    return np.moveaxis(np.ascontiguousarray(words).view(dtype), -1, axis)


def spread(numbers, shape, block):
    return numbers.repeat(block[0], -2).repeat(block[1], -1)[..., : shape[-2], : shape[-1]].astype("f4")


def grid(shape, block):
    return (*shape[:-2], -(-shape[-2] // block[0]), -(-shape[-1] // block[1]))


def fp8(random, shape, block=(1000, 1000), ending=".weight_scale", is_e5m2=False):
    codes = random.randint(0, 64, shape, "u1") | random.randint(0, 2, shape, "u1") << 7
    values = (codes.astype("u2") << 8).view("f2").astype("f4") if is_e5m2 else e4m3(codes)
    scales = random.uniform(0.1, 0.4, grid(shape, block)).astype("f4")
    tensors = {".weight": codes.view("V1" if is_e5m2 else "S1"), ending: scales.squeeze()}
    return tensors, values * spread(scales, shape, block)


def nvfp4(random, shape, is_modelopt):
    codes, scales = random.randint(0, 16, shape), random.randint(40, 70, grid(shape, (1, 16)), "u1")
    overall = np.array(0.07 if is_modelopt else 13, "f4")
    names = (
        (".weight", ".weight_scale_2", ".input_scale")
        if is_modelopt
        else (".weight_packed", ".weight_global_scale", ".input_global_scale")
    )
    tensors = {
        **dict(zip(names, [packed(codes, 4, "u1"), overall, overall], strict=True)),
        ".weight_scale": scales.view("S1"),
    }
    return tensors, FP4[codes] * spread(
        e4m3(scales) * overall if is_modelopt else e4m3(scales) / overall, shape, (1, 16)
    )


def mxfp4(random, shape, names, dtype):
    codes, scales = random.randint(0, 16, shape), random.randint(121, 125, grid(shape, (1, 32)), "u1")
    stored = packed(codes, 4, dtype)
    tensors = {
        names[0]: stored.reshape(*scales.shape, 16) if "blocks" in names[0] else stored,
        names[1]: scales,
    }
    return tensors, FP4[codes] * spread(np.exp2(scales - 127.0), shape, (1, 32))


def integers(random, shape, bits, is_reordered=False):
    """Codes, zero points and scales for groups of 32, each input's group, and the values."""
    codes, zeros = random.randint(0, 2**bits, shape), random.randint(0, 2**bits, grid(shape, (1, 32)))
    scales = (random.uniform(0.2, 0.6, zeros.shape) / 2**bits).astype("f2")
    groups = (random.permutation if is_reordered else np.arange)(shape[-1]).astype("i4") // 32
    return codes, zeros, scales, groups, (codes - zeros[..., groups]).astype("f4") * scales[..., groups]


def compressed(random, shape, bits, is_reordered=False):
    codes, zeros, scales, groups, values = integers(random, shape, bits, is_reordered)
    tensors = {
        ".weight_packed": packed(codes, bits),
        ".weight_scale": scales,
        ".weight_shape": np.array(shape),
    }
    tensors[".weight_zero_point"] = packed(zeros, bits, axis=-2)
    return tensors | ({".weight_g_idx": groups} if is_reordered else {}), values


def int8(random, shape, ending):
    codes, scales = (
        random.randint(-127, 128, shape, "i1"),
        random.uniform(0.2, 0.4, (shape[0], 1)).astype("f4"),
    )
    if ending == ".SCB":
        tensors = {".weight": codes, ending: scales[:, 0], ".weight_format": np.array(0, "u1")}
        return tensors, codes * scales * np.float32(1 / 127)
    return {".weight": codes, ending: scales / 128}, codes * (scales / 128)


def gptq(random, shape, bits, lack=1, is_reordered=False):
    codes, zeros, scales, groups, values = integers(random, shape, bits, is_reordered)
    # The first format subtracts from whole words, or from three at a time where codes run across them.
    runs = zeros.T.reshape(-1, 32 if bits == 3 else 32 // bits).tolist()
    sums = [sum((zero - lack) << bits * i for i, zero in enumerate(run)) for run in runs]
    size = len(runs[0]) * bits
    words = np.frombuffer(b"".join((each % 2**size).to_bytes(size // 8, "little") for each in sums), "i4")
    tensors = {
        ".qweight": packed(codes, bits).T,
        ".qzeros": words.reshape(zeros.shape[1], -1),
        ".scales": scales.T,
    }
    return {**tensors, ".g_idx": groups}, values


def awq(random, shape):
    codes, zeros, scales, _, values = integers(random, shape, 4)
    order = np.arange(shape[0]).reshape(-1, 4, 2).swapaxes(1, 2).ravel()
    return {
        ".qweight": packed(codes[order].T, 4),
        ".qzeros": packed(zeros[order].T, 4),
        ".scales": scales.T,
    }, values


def bitsandbytes(random, shape, is_double):
    """Blocks of 64 run on from one row into the next."""
    codes, levels = random.randint(0, 16, shape, "u1").reshape(-1, 64), random.uniform(-1, 1, 16).astype("f4")
    scales = random.uniform(0.2, 0.4, len(codes)).astype("f4")
    state = {"quant_type": "nf4", "blocksize": 64, "dtype": "float32", "shape": shape}
    tensors = {
        ".weight": (codes[:, ::2] << 4 | codes[:, 1::2]).reshape(-1, 1),
        ".weight.quant_map": levels,
        ".weight.absmax": scales,
    }
    if is_double:
        inner, table = random.randint(0, 256, len(codes), "u1"), random.uniform(-1, 1, 256).astype("f4")
        outer = random.uniform(0.05, 0.1, -(-len(codes) // 40)).astype("f4")
        state |= {"nested_blocksize": 40, "nested_dtype": "float32", "nested_offset": 0.3}
        tensors |= {
            ".weight.absmax": inner,
            ".weight.nested_quant_map": table,
            ".weight.nested_absmax": outer,
        }
        scales = table[inner] * outer.repeat(40)[: len(codes)] + np.float32(0.3)
    tensors[".weight.quant_state.bitsandbytes__nf4"] = np.frombuffer(json.dumps(state).encode(), "u1")
    return tensors, (levels[codes] * scales[:, None]).reshape(shape)


def mlx(random, shape, bits):
    codes, _, scales, groups, _ = integers(random, shape, bits)
    biases = random.uniform(-0.3, -0.1, scales.shape).astype("f2")
    values = codes.astype("f4") * scales[..., groups] + biases[..., groups]
    return {".weight": packed(codes, bits, "u4"), ".scales": scales, ".biases": biases}, values


def method(name, **fields):
    return {"quantization_config": {"quant_method": name, **fields}}


def groups_of(**weights):
    return method(
        "compressed-tensors",
        config_groups={"group_0": {"targets": ["Linear"], "weights": weights}},
        ignore=["lm_head"],
    )


BY_32 = {"group_size": 32, "symmetric": False}
# The fields of config.json, the scheme, and the family.
SCHEMES = {
    "fp8-tensor": (method("fp8"), fp8, "llama"),
    "fp8-e5m2": (method("fbgemm_fp8"), partial(fp8, block=(1, 1000), is_e5m2=True), "phi3"),
    "fp8-block": (
        method("fp8", weight_block_size=[40, 24]),
        partial(fp8, block=(40, 24), ending=".weight_scale_inv"),
        "qwen3_moe",
    ),
    "fp8-stacks": (
        method("fp8", weight_block_size=[40, 24]),
        partial(fp8, block=(40, 24), ending=".weight_scale_inv"),
        "qwen3_vl_moe",
    ),
    "modelopt": (method("modelopt", quant_algo="NVFP4"), partial(nvfp4, is_modelopt=True), "llama"),
    "nvfp4": (groups_of(num_bits=4, type="float", group_size=16), partial(nvfp4, is_modelopt=False), "llama"),
    "mxfp4": (
        groups_of(num_bits=4, type="float", group_size=32),
        partial(mxfp4, names=(".weight_packed", ".weight_scale"), dtype="u1"),
        "llama",
    ),
    "gpt-oss": (method("mxfp4"), partial(mxfp4, names=("_blocks", "_scales"), dtype="u1"), "gpt_oss"),
    "int8": (groups_of(strategy="channel"), partial(int8, ending=".weight_scale"), "llama"),
    "int3": (groups_of(num_bits=3, **BY_32), partial(compressed, bits=3), "mixtral"),
    "int4-reordered": (
        groups_of(num_bits=4, actorder="group", **BY_32),
        partial(compressed, bits=4, is_reordered=True),
        "llama",
    ),
    "gptq2": (method("gptq", bits=2, group_size=32), partial(gptq, bits=2), "gpt2"),
    "gptq3-reordered": (
        method("gptq", bits=3, group_size=32, desc_act=True),
        partial(gptq, bits=3, is_reordered=True),
        "phi3",
    ),
    "gptq4-v2": (
        method("gptq", bits=4, group_size=32, checkpoint_format="gptq_v2"),
        partial(gptq, bits=4, lack=0),
        "qwen3_moe",
    ),
    "gptq8": (
        method("gptq", bits=4, group_size=32, dynamic={"+:.*": {"bits": 8}}),
        partial(gptq, bits=8),
        "llama",
    ),
    "awq": (method("awq", bits=4, group_size=32, version="gemm"), awq, "qwen2"),
    "nf4": (method("bitsandbytes", load_in_4bit=True), partial(bitsandbytes, is_double=False), "gpt2"),
    "nf4-double": (method("bitsandbytes", load_in_4bit=True), partial(bitsandbytes, is_double=True), "llama"),
    "llm-int8": (method("bitsandbytes", load_in_8bit=True), partial(int8, ending=".SCB"), "llama"),
    "mlx5": ({"quantization": {"bits": 5, "group_size": 32}}, partial(mlx, bits=5), "llama/tied"),
    "mlx-mxfp4": (
        {"quantization": {"bits": 4, "group_size": 32, "mode": "mxfp4"}},
        partial(mxfp4, names=(".weight", ".scales"), dtype="u4"),
        "llama",
    ),
}


def quantize(name):
    """The stored tensors of a scheme's checkpoint, and its plain weights."""
    fields, scheme, case = SCHEMES[name]
    random, stored, plain = np.random.RandomState(0), {}, families.weights_of(case)
    for key, weight in plain.items():
        is_inner = (
            weight.ndim > 1 and any(word in key for word in ("proj", ".c_", "experts")) and "bias" not in key
        )
        if not (
            weight.ndim == 3
            if case == "gpt_oss"
            else is_inner or ("quantization" in fields and weight.ndim == 2)
        ):
            stored[key] = weight
            continue
        turn = (
            (lambda array: array.swapaxes(-1, -2)) if case in ("gpt2", "gpt_oss") else (lambda array: array)
        )
        tensors, values = scheme(random, turn(weight).shape)
        plain[key] = turn(values)
        for ending, tensor in tensors.items():
            is_module = key.endswith(".weight")
            stored[
                key.removesuffix(".weight") + (ending if is_module else ending.removeprefix(".weight"))
            ] = tensor
    return stored, plain


def write_tensors(folder, case, tensors, **fields):
    header, body = {}, b""
    for name, array in tensors.items():
        offsets = [len(body), len(body) + array.nbytes]
        header[name] = {"dtype": DTYPES[array.dtype.str[1:]], "shape": array.shape, "data_offsets": offsets}
        body += array.tobytes()
    text = json.dumps(header).encode()
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({**families.config_of(case), **fields}))
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + body)
    return folder


def write_quantized(folder, name):
    """The quantized checkpoint, and beside it the plain one."""
    (fields, _, case), (stored, plain) = SCHEMES[name], quantize(name)
    return write_tensors(folder, case, stored, **fields), write_tensors(
        folder.with_name(f"{folder.name}-f32"), case, plain
    )
