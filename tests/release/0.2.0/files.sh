# What the release wrote, which later versions must still read and merge.
mkdir parts
for i in 0 1; do for f in bin megatron; do tessera encode records.jsonl --eos -f $f --shard $i/2 -o "parts/$f-{shard}.$f"; done; done
for i in 0 1; do tessera count corpus --per-document x.jsonl --shard $i/2 -o 'parts/count-{shard}'; done
for i in 0 1; do tessera score --logits logits.npy --baseline-logits logits.npy --targets targets.npy --shift --vocab-shard $i/2 -o 'parts/logits-{shard}'; done
for i in 0 1; do tessera eval --model tuned --baseline model words.jsonl --debug-file x.jsonl --top-k 1 --shard $i/2 -o 'parts/paired-{shard}'; done
for i in 0 1; do tessera eval --model model choices.jsonl --shard $i/2 -o 'parts/choices-{shard}'; done
tessera eval --model model words.jsonl --save-baseline words.baseline
tessera encode records.jsonl --eos -o whole.bin
for i in 0 1; do tessera encode records.jsonl --eos --keep id --per-document x.jsonl --shard $i/2 -o 'parts/rows-{shard}.parquet'; done
for i in 0 1; do tessera encode records.jsonl --bos --file-tokens 20 --shard $i/2 -o 'parts/cut-{shard}.npy'; done
for i in 0 1; do tessera score --hidden hidden.npy --weights weights.npy --targets targets.npy --shift --special '<x>=50300' -t gpt2 --debug-file x.jsonl --shard $i/2 -o 'parts/hidden-{shard}'; done
for i in 0 1; do tessera eval --model model records.jsonl --keep id --shard $i/2 -o 'parts/kept-{shard}'; done
tessera eval --model model choices.jsonl --save-baseline choices.baseline
tessera eval --model model story.txt --window 8 --bos-id 5 --save-baseline rolling.baseline
tessera encode -t model words.jsonl --eos -o words.bin
tessera encode records.jsonl --keep id -o whole.parquet
