# What the release wrote, which later versions must still decode and merge.
mkdir tokens parts
for f in ids jsonl bin npy llmc megatron; do tessera encode records.jsonl --eos -f $f -o tokens/whole.$f; done
for f in bin npy llmc megatron; do tessera encode records.jsonl --eos --dtype u32 -f $f -o tokens/wide.$f; done
tessera encode records.jsonl --offsets -o tokens/offsets.jsonl
for i in 0 1; do for f in ids jsonl bin npy llmc megatron; do tessera encode records.jsonl --eos -f $f --shard $i/2 -o "parts/$f-{shard}.$f"; done; done
for i in 0 1; do for f in ids llmc megatron; do tessera encode records.jsonl --bos -f $f --file-tokens 30 --shard $i/2 -o "parts/cut-$f-{shard}.$f"; done; done
for i in 0 1; do tessera encode records.jsonl --offsets --file-tokens 30 --shard $i/2 -o 'parts/offsets-{shard}.jsonl'; done
for i in 0 1 2; do tessera count corpus --shard $i/3 -o 'parts/count-{shard}'; done
for i in 0 1; do for j in 0 1; do tessera score --weights weights.npy batch-?.safetensors --shift --label-smoothing 0.1 --z-loss 0.01 --precision f32 --debug-file x.jsonl --top-k 2 --shard $i/2 --vocab-shard $j/2 -o 'parts/grid-{shard}'; done; done
for i in 0 1; do tessera score --logits logits.npy --targets targets.npy --no-shift --shard $i/2 -o 'parts/logits-{shard}'; done
for i in 0 1; do tessera eval --model model words.jsonl --window 4 --debug-file x.jsonl --top-k 1 --shard $i/2 -o 'parts/rolling-{shard}'; done
for i in 0 1; do tessera eval --model model story.txt --stride 20 --shard $i/2 -o 'parts/strided-{shard}'; done
for i in 0 1; do tessera eval --model model words.jsonl --last-word --shard $i/2 -o 'parts/last-{shard}'; done
for i in 0 1; do tessera eval --model model pairs.jsonl --shard $i/2 -o 'parts/pairs-{shard}'; done
for i in 0 1; do tessera eval --model model choices.jsonl --debug-file x.jsonl --top-k 1 --shard $i/2 -o 'parts/choices-{shard}'; done
for i in 0 1; do echo 1 2 3 4 5 6 7 8 9 >tokens/small.ids && tessera eval --model model --ids tokens/small.ids --window 3 --shard $i/2 -o 'parts/given-{shard}'; done
