"""Saves Qwen's rank file as the tokenizer.json that its models come with: qwen_folder.py RANKS FOLDER"""

import sys

from published import QWEN
from tokenizers.normalizers import NFC
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import TikTokenConverter

converted = TikTokenConverter(sys.argv[1], QWEN, extra_special_tokens=[]).converted()
converted.normalizer = NFC()
converted.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
converted.add_tokens(["<tool_call>", "</tool_call>", "<think>", "</think>"])
PreTrainedTokenizerFast(tokenizer_object=converted, eos_token="<|im_end|>").save_pretrained(sys.argv[2])
