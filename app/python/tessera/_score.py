"""Cross-entropy from a model's outputs."""

from typing import Any, Literal, TypeAlias

from tessera import _core
from tessera._arguments import Array, ids_of, view_of
from tessera._core import Error
from tessera._result import Result

Precision: TypeAlias = Literal["auto", "f32", "bf16", "i16"]


def score(
    *,
    targets: Array,
    logits: Array | None = None,
    hidden: Array | None = None,
    weights: Array | None = None,
    bias: Array | None = None,
    mask: Array | None = None,
    attention_mask: Array | None = None,
    shift: bool | None = None,
    ignore_index: int = -100,
    vocab_size: int | None = None,
    logit_scale: float = 1.0,
    softcap: float | None = None,
    z_loss: float = 0.0,
    label_smoothing: float = 0.0,
    precision: Precision = "auto",
    token_tile: int | None = None,
    vocab_tile: int | None = None,
    threads: int | None = None,
) -> Result:
    """Cross-entropy from `logits`, or from `hidden` and `weights` without ever holding the logits.

    NumPy arrays and PyTorch tensors on the CPU are read in place, in f32, f16, bf16 or f64. No gradient is
    recorded. The result has `mean_nll`, `perplexity` and the other fields of `tessera score --json`, and
    `per_token`.

    Args:
        targets: Token ids, [N] or [B, S].
        logits: [N, V] or [B, S, V].
        hidden: Final hidden states, [N, D] or [B, S, D].
        weights: The output layer, [V, D] or [D, V].
        bias: Its bias, [V].
        mask: 1 for each target that counts, and 0 for the others.
        attention_mask: The same, but a target that is predicted from padding does not count either.
        shift: Whether position i predicts target i + 1, as with Hugging Face's labels. Targets of the
            shape [B, S] need True or False.
        ignore_index: The target that does not count.
        vocab_size: Only so many entries of the vocabulary are real.
        logit_scale: Multiplies the logits.
        softcap: Each logit z then becomes softcap * tanh(z / softcap).
        z_loss: Adds this times the squared log-sum-exp to `loss`.
        label_smoothing: Smooths `loss` as PyTorch does.
        precision: "auto" is the fastest arithmetic within 2e-3 nats a token, and "f32" is within 5e-4.
        token_tile: Tokens in a tile. The default fits the caches.
        vocab_tile: Vocabulary entries in a tile.
        threads: The default is all cores. It never changes a result.
    """
    arguments: dict[str, Any] = dict(locals())
    if (logits is None) == (hidden is None):
        raise Error("score needs logits, or else hidden and weights; give one or the other")
    if hidden is not None and weights is None:
        raise Error("hidden needs the output layer; add weights")
    if logits is not None and (weights is not None or bias is not None):
        raise Error("logits need no weights or bias; leave them out, or give hidden")

    for name in ("logits", "hidden", "weights", "bias", "mask", "attention_mask"):
        if arguments[name] is not None:
            arguments[name] = view_of(name, arguments[name])
    arguments["targets"] = ids_of("targets", targets)
    shape = list(arguments["targets"][0].shape)
    if len(shape) > 2:
        raise Error(f"targets: the shape {shape} is neither [N] nor [B, S]; reshape the targets")
    if len(shape) == 2 and shift is None:
        raise Error(
            f"targets: sequences of the shape {shape} may be shifted already or not; give shift=True if "
            "position i predicts target i+1, as with Hugging Face's labels, or else shift=False"
        )

    summary, losses = _core.score(arguments)
    result = Result(summary)
    result.per_token = losses.reshape(shape)
    return result
