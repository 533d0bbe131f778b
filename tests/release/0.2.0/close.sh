tessera stats -t gpt2 -t pair records.jsonl --over 20 --json
tessera compare --predictions predictions.ids --targets targets.ids --skip-special --json -o tmp/out.jsonl
tessera eval --model model story.txt --llama-cpp --window 8 --precision i16 --json
tessera merge parts/choices-* --json
# Two models.
tessera merge parts/logits-* --json
tessera merge parts/paired-* --json --debug-file out.jsonl
tessera eval --model tuned --baseline words.baseline words.jsonl --json --per-document out.jsonl
tessera score --hidden hidden.npy --weights weights.npy --baseline-hidden hidden.npy --baseline-bias bias.npy --targets targets.npy --shift --json
# More that was stored.
tessera merge parts/hidden-* --json --debug-file out.jsonl --per-document documents.jsonl
tessera merge parts/kept-* --json --per-document out.jsonl
tessera eval --model tuned --baseline choices.baseline choices.jsonl --json
tessera eval --model tuned --baseline rolling.baseline story.txt --window 8 --bos-id 5 --json
tessera eval --model model --ids words.bin --json
# The commands of the manual, on these files.
tessera count records.jsonl --json
tessera stats -t gpt2 -t model --lines story.txt --json
tessera eval --model model records.jsonl --keep id --per-document out.jsonl --json
tessera eval --model model --text "the cat and the end" --top-k 3 --debug-file out.jsonl --json
tessera eval --model model --stride 8 story.txt --json
tessera eval --model model --last-word words.jsonl --json
tessera eval --model tuned --baseline model --bos-id 0 words.jsonl --json
tessera score --logits logits.npy --baseline-logits logits.npy --targets targets.npy --shift --json
tessera score --hidden hidden.npy --weights weights.npy --baseline-hidden hidden.npy --baseline-weights weights.npy --targets targets.npy --shift --json
