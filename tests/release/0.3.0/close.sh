# Rounding could choose another expert, so models with experts run in f32.
# Summaries.
tessera encode -t experts chats.jsonl --json -o tmp/a.jsonl
tessera count -t experts layouts.jsonl --json
tessera stats -t experts chats.jsonl --json
tessera stats splits --dataset-split train --group-by kind --json
tessera pack labelled.jsonl --length 3 --fit --overlong truncate --json -o tmp/a.jsonl
seq 1 100 >tmp/a.ids && seq 101 104 >tmp/b.ids && tessera pack --mix 3:tmp/a.ids --mix 1:tmp/b.ids --tokens 1k --holdout 0.1 --holdout-output tmp/val.ids --json -o tmp/c.ids
# Stored parts and baselines.
tessera merge parts/score-* --json --per-document out.jsonl
tessera merge parts/chats-* --json --debug-file out.jsonl --per-document documents.jsonl
tessera merge parts/ranked-* --json
tessera merge parts/layers-* --json
tessera eval --model int4 --baseline chats.baseline chats.jsonl --precision f32 --json
tessera eval --model model -t leading --baseline rolling.baseline words.jsonl --window 4 --json
# Only trained tokens are scored.
tessera eval --model experts chats.jsonl --precision f32 --json --per-document out.jsonl
tessera eval --model experts chats.jsonl --train-on last --limit 2 --window 32 --precision f32 --json
tessera eval --model experts --ids tokens/fit.npy --precision f32 --json
tessera score --weights weights.npy prompted.safetensors --shift --json
# Quantized models, names and adapters.
tessera eval --model int4 words.jsonl --precision f32 --json
tessera eval --model tiny/chat:Q8_0 -t tiny/chat@main words.jsonl --precision f32 --json
tessera eval --model lora --base experts --baseline experts words.jsonl --precision f32 --json
# Several models, and where they differ.
tessera eval --model int4 --model experts words.jsonl --precision f32 --json --per-document out.jsonl
tessera eval --baseline experts --model int4 --model experts words.jsonl --precision f32 --json
for b in kind tensor; do tessera eval --baseline experts --model int4 --by $b words.jsonl --precision f32 --json; done
