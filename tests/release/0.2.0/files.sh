# What the release wrote, which later versions must still read and merge.
mkdir parts
for i in 0 1; do for f in bin megatron; do tessera encode records.jsonl --eos -f $f --shard $i/2 -o "parts/$f-{shard}.$f"; done; done
for i in 0 1; do tessera count corpus --per-document x.jsonl --shard $i/2 -o 'parts/count-{shard}'; done
for i in 0 1; do tessera score --logits logits.npy --baseline-logits logits.npy --targets targets.npy --shift --vocab-shard $i/2 -o 'parts/logits-{shard}'; done
for i in 0 1; do tessera eval --model tuned --baseline model words.jsonl --debug-file x.jsonl --top-k 1 --shard $i/2 -o 'parts/paired-{shard}'; done
for i in 0 1; do tessera eval --model model choices.jsonl --shard $i/2 -o 'parts/choices-{shard}'; done
tessera eval --model model words.jsonl --save-baseline words.baseline
tessera encode records.jsonl --eos -o whole.bin
