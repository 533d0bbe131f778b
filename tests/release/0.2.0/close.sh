tessera stats -t gpt2 -t pair records.jsonl --over 20 --json
tessera compare --predictions predictions.ids --targets targets.ids --skip-special --json -o tmp/out.jsonl
tessera eval --model model story.txt --llama-cpp --window 8 --precision i16 --json
tessera merge parts/choices-* --json
# Two models.
tessera merge parts/logits-* --json
tessera merge parts/paired-* --json --debug-file out.jsonl
tessera eval --model tuned --baseline words.baseline words.jsonl --json --per-document out.jsonl
tessera score --hidden hidden.npy --weights weights.npy --baseline-hidden hidden.npy --baseline-bias bias.npy --targets targets.npy --shift --json
