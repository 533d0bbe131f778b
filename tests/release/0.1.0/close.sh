# Summaries in JSON.
tessera count corpus story.txt --json
tessera count --text "Hello world" --json
tessera compare --predictions predictions.ids --targets targets.ids --pad-id 50256 --json -o out.jsonl
tessera merge parts/count-* --json
tessera merge parts/bin-* -o tmp/out.bin --json
# Scoring arrays. Per-token files are printed as their header and their numbers.
tessera score --logits logits.npy --targets targets.npy --shift --precision f32
tessera score --logits logits.npy --targets targets.npy --no-shift --mask mask.npy --json -o out.json
tessera score --logits logits.npy --targets targets.npy --shift --vocab-size 80 --logit-scale 0.5 --softcap 3 --precision f32 --json
tessera score --hidden hidden.npy --weights weights.npy --bias bias.npy --targets targets.npy --shift --precision auto --json
tessera score --hidden hidden.npy --weights columns.npy --targets targets.npy --shift --precision bf16 --json
tessera score --hidden flat.npz:h --weights head.safetensors --targets flat.npz:t --ignore-index 7 --precision f32 --json
tessera score --weights head.safetensors:lm_head.weight batch-?.safetensors --shift --z-loss 0.1 --label-smoothing 0.2 --token-tile 3 --vocab-tile 32 --precision f32 --per-document out.jsonl
tessera score --weights weights.npy batch-?.safetensors --shift --precision f32 --per-token tmp/t && head -c 128 tmp/t | tail -c 118 && od -An -v -j128 -f tmp/t
for e in txt tsv jsonl; do tessera score --weights weights.npy --shift --precision f32 --top-k 2 --debug-file out.$e <batch-0.safetensors; done
tessera score --weights weights.npy batch-1.safetensors --no-shift -t model --precision f32 --debug-file out.jsonl
tessera score --weights weights.npy batch-0.safetensors --config config.toml --no-shift --json
for j in 0 1; do tessera score --weights weights.npy batch-0.safetensors --shift --precision f32 --vocab-shard $j/2 -o 'tmp/{shard}'; done && tessera merge tmp/* --json
# Evaluating.
tessera eval --model model story.txt --precision f32
tessera eval --model model records.jsonl --window 7 --bos-id 3 --json --per-document out.jsonl
tessera eval --model model story.txt --lines --strip --stride 5 --precision f32 --json
tessera eval --model model --text "the cat sat" --precision f32 --top-k 2 --debug-file out.jsonl
tessera eval --model model words.jsonl --last-word --precision f32 --json --per-document out.jsonl
tessera eval --model model pairs.jsonl --precision f32 --json --per-document out.jsonl --top-k 0 --debug-file out.tsv
tessera eval --model model choices.jsonl --choice-delimiter '' --precision f32 --json --per-document out.jsonl
tessera eval --model model choices.jsonl --field context -t pair --bos-id 268 --precision f32 -o out.txt
tessera eval --model model broken.jsonl --bad-records skip --precision f32 --json
tessera encode story.txt -t model -f bin --dtype u32 | tessera eval --model model --ids -f bin --dtype u32 --precision f32 --json
tessera eval story.txt --config config.toml --json
tessera eval --model model story.txt --precision bf16 --debug-file tmp/out.html >/dev/null
for i in 0 1; do tessera eval --model model story.txt --precision f32 --shard $i/2 --resume -o 'tmp/{shard}'; done && tessera merge tmp/* --json
# Merging the release's parts.
tessera merge parts/grid-* --json --per-document documents.jsonl --debug-file tokens.jsonl
tessera merge parts/logits-* --per-token tmp/t && head -c 128 tmp/t | tail -c 118 && od -An -v -j128 -f tmp/t
tessera merge parts/rolling-* --json --per-document documents.jsonl --debug-file tokens.tsv -t model
tessera merge parts/choices-* --json --per-document documents.jsonl --debug-file tokens.jsonl
for p in strided last pairs given; do tessera merge parts/$p-* --json --per-document out-$p.jsonl; done
