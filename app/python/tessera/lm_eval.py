"""A back end for lm-evaluation-harness, and a launcher that runs the harness with it.

    python -m tessera.lm_eval --model tessera --model_args pretrained=NAME --tasks ...

Importing this module registers the model type `tessera`. The harness itself joins contexts to continuations
and cuts windows, so the model is asked about the very ids that the `hf` back end would use.
"""

import os
import sys
import warnings
from functools import cached_property
from typing import Any, NoReturn

from tessera import Error, Model, Tokenizer, _core
from tessera._options import words_of
from tessera._records import to_json
from tessera._score import Precision

try:
    # The harness lists its own back ends only while none is registered, so they come first.
    import lm_eval.models  # noqa: F401
    from lm_eval.api.model import TemplateLM
    from lm_eval.api.registry import model_registry
    from lm_eval.utils import get_rolling_token_windows, make_disjoint_window
    from tqdm import tqdm
except ModuleNotFoundError as missing:
    advice = f"{missing}; install lm-evaluation-harness with: pip install lm-eval"
    if __name__ == "__main__":
        sys.exit(f"tessera: error: {advice}")
    raise ModuleNotFoundError(advice, name=missing.name) from missing

__all__ = ["TesseraLM"]

# Between calls the progress bar moves and the harness's cache is filled. Within one, contexts are shared.
_TOKENS_IN_CALL = 1 << 16

# The weights are used as they are stored, so a dtype says only how finely the products are computed.
_PRECISIONS: dict[str, Precision] = {
    "auto": "auto",
    "float32": "auto",
    "bfloat16": "bf16",
    "float16": "i16",
    "float": "auto",
    "half": "i16",
}


def _at_revision(name: str, revision: object) -> str:
    """As in transformers, a folder has no revisions."""
    repository, colon, tag = name.partition(":")
    if revision in (None, "main") or os.path.exists(name) or os.path.exists(repository):
        return name
    return f"{repository}@{revision}{colon}{tag}"


class TesseraLM(TemplateLM):
    """Answers `loglikelihood` and `loglikelihood_rolling` requests. It does not generate.

    The arguments mean what they do for the `hf` back end. `precision` and `threads` are those of
    `tessera.Model`, and `precision` overrides `dtype`. The harness gives every back end a batch size and a
    device, and `trust_remote_code` where a dataset needs it. These change nothing here.
    """

    def __init__(
        self,
        pretrained: str | None = None,
        *,
        tokenizer: str | None = None,
        peft: str | None = None,
        revision: str | None = None,
        max_length: int | None = None,
        add_bos_token: bool | None = None,
        prefix_token_id: int | None = None,
        enable_thinking: bool | None = None,
        chat_template_args: dict[str, Any] | None = None,
        precision: Precision | None = None,
        threads: int | None = None,
        dtype: object = "auto",
        batch_size: object = None,
        max_batch_size: object = None,
        device: object = None,
        trust_remote_code: object = None,
        **unknown: object,
    ) -> None:
        super().__init__()
        if unknown:
            raise Error(f"model_args: the tessera back end has no {', '.join(unknown)}; leave that out")
        if pretrained is None:
            raise Error("model_args: no model is named; give pretrained=NAME")
        usual = _PRECISIONS.get(str(dtype or "auto").removeprefix("torch."))
        if usual is None:
            raise Error(f"model_args: dtype={dtype} is not offered; give one of {', '.join(_PRECISIONS)}")
        name, base = (peft, pretrained) if peft else (pretrained, None)
        tokenizer = tokenizer or base  # `hf` never takes an adapter's
        self._model = Model(
            _at_revision(name, revision),
            base=base and _at_revision(base, revision),
            tokenizer=tokenizer and _at_revision(tokenizer, revision),
            precision=precision or usual,
            threads=threads,
        )._core
        conventions = self._model.conventions(
            words_of("eval", {"window": max_length, "bos_id": prefix_token_id})
        )
        self._tokenizer_name = os.fsdecode(conventions["tokenizer"])
        thinking = {} if enable_thinking is None else {"enable_thinking": enable_thinking}
        self._template_args = {**(chat_template_args or {}), **thinking}
        self._tokenizer = Tokenizer(self._tokenizer_name, allow_special=True)
        self._prefix: int = conventions["prefix_id"]
        adds_bos = conventions["adds_bos"] if add_bos_token is None else add_bos_token
        self._added_bos: int | None = conventions["bos_id"] if adds_bos else None
        self.max_length: int = max_length or conventions["positions"]

    @property
    def eot_token_id(self) -> int | None:
        return self._tokenizer.eos_id

    @property
    def prefix_token_id(self) -> int:
        return self._prefix

    def tok_encode(self, string: str, add_special_tokens: bool | None = None, **_: object) -> list[int]:
        ids = self._tokenizer.encode(string)
        if self._added_bos is None or add_special_tokens is False or ids[:1] == [self._prefix]:
            return ids
        return [self._added_bos, *ids]

    def _loglikelihood_tokens(
        self, requests: list[tuple[Any, list[int], list[int]]], disable_tqdm: bool = False, **_: object
    ) -> list[tuple[float, bool]]:
        for key, _context, continuation in requests:
            if not 0 < len(continuation) <= self.max_length:
                raise Error(
                    f"a continuation has {len(continuation)} tokens, and must have 1 to {self.max_length}; "
                    f"check the request {key!r:.200}"
                )
        scores: list[tuple[float, bool]] = []
        sequences, tokens = [], 0
        with tqdm(total=len(requests), desc="Running loglikelihood requests", disable=disable_tqdm) as bar:
            for number, (_key, context, continuation) in enumerate(requests, 1):
                ids = (context + continuation)[-self.max_length - 1 :]
                sequences.append((ids, len(continuation)))
                tokens += len(ids)
                if tokens < _TOKENS_IN_CALL and number < len(requests):
                    continue
                for score in self._model.loglikelihood_of_ids(sequences):
                    if (key := requests[len(scores)][0]) is not None:
                        self.cache_hook.add_partial("loglikelihood", key, score)
                    scores.append(score)
                bar.update(len(sequences))
                sequences, tokens = [], 0
        return scores

    def loglikelihood_rolling(self, requests: list[Any], disable_tqdm: bool = False) -> list[float]:
        owners, windows = [], []
        for index, request in enumerate(requests):
            ids = self.tok_encode(request.args[0])
            for window in get_rolling_token_windows(ids, self._prefix, self.max_length, context_len=1):
                owners.append(index)
                windows.append((None, *make_disjoint_window(window)))
        totals = [0.0] * len(requests)
        for index, (score, _) in zip(owners, self._loglikelihood_tokens(windows, disable_tqdm), strict=True):
            totals[index] += score
        return totals

    def generate_until(self, requests: list[Any], disable_tqdm: bool = False) -> NoReturn:
        tasks = ", ".join(sorted({str(request.task_name) for request in requests}))
        raise Error(f"{tasks}: needs generation, and Tessera only scores text; run it with another back end")

    @property
    def tokenizer_name(self) -> str:
        """A part of the key under which the harness caches its prompts."""
        return self._tokenizer_name.replace("/", "__")

    @cached_property
    def _template(self) -> _core.ChatTemplate:
        return _core.ChatTemplate(
            self._tokenizer._core, words_of("eval", {"template_arg": self._template_args})
        )

    def chat_template(self, chat_template: bool | str = False) -> str | None:
        """The template's text, which the harness stores with its results."""
        return self._template.source().decode() if chat_template else None

    def apply_chat_template(
        self, chat_history: list[dict[str, str]], add_generation_prompt: bool = True
    ) -> str:
        try:
            return self._prompt(chat_history, add_generation_prompt)
        except Error:
            without_system = [message for message in chat_history if message["role"] != "system"]
            if without_system == chat_history:
                raise
        prompt = self._prompt(without_system, add_generation_prompt)
        warnings.warn("the chat template rejects a system message, so it is left out, as by hf", stacklevel=2)
        return prompt

    def _prompt(self, messages: list[dict[str, str]], begins_reply: bool) -> str:
        if begins_reply:
            return self._template.render(to_json(messages), True).decode()
        # The last message is a reply's beginning, so the text ends where that does. A template that trims
        # messages trims the space after the mark, and would have trimmed the reply's too.
        mark = "TesseraReplyGoesOn"
        marked = [*messages[:-1], {**messages[-1], "content": f"{messages[-1]['content']}{mark} "}]
        before, found, after = self._template.render(to_json(marked), False).decode().rpartition(mark)
        if not found:
            raise Error("the chat template drops the reply that the task begins; leave out its gen_prefix")
        return before if after.startswith(" ") else before.rstrip()


def _main() -> None:
    from lm_eval.__main__ import cli_evaluate

    try:
        cli_evaluate()
    except Error as error:
        sys.exit(f"tessera: error: {error}")


# By name, so that the launcher and an entry point lead to the same class.
if "tessera" not in model_registry:
    model_registry.register("tessera", target="tessera.lm_eval:TesseraLM")
if __name__ == "__main__":
    _main()
