# What the release wrote, which later versions must still read and merge.
mkdir tokens parts
# A manifest names a tokenizer's folder by its absolute path, so these take theirs by name, from hub/.
for f in ids jsonl bin npy llmc megatron; do tessera encode -t tiny/chat words.jsonl --eos -f $f -o tokens/plain.$f; done
tessera encode -t tiny/chat words.jsonl --bos-id 269 --dtype u32 --file-tokens 8 -o tokens/set.bin
tessera encode words.jsonl --special '<end>=50300' --eos-id 50300 -o tokens/special.ids
# Labels, in the rows or in a mask.
for f in jsonl parquet; do tessera encode -t tiny/chat chats.jsonl -o tokens/chats.$f; done
for f in ids bin llmc megatron; do tessera encode -t tiny/chat chats.jsonl -f $f --mask-output tokens/$f.mask -o tokens/chats.$f; done
tessera encode -t tiny/chat chats.jsonl --file-tokens 64 --mask-output tokens/cut-masks.npy -o tokens/cut.npy
tessera pack tokens/chats.jsonl --length 96 --fit --mask-output tokens/fit-masks.npy -o tokens/fit.npy
tessera pack tokens/chats.jsonl --length 96 --fit -o tokens/fit.parquet
# Parts.
for i in 0 1; do tessera encode -t tiny/chat chats.jsonl --shard $i/2 --mask-output 'parts/bin-{shard}.mask' -o 'parts/bin-{shard}.bin'; done
for i in 0 1; do for f in jsonl parquet; do tessera encode -t tiny/chat chats.jsonl --keep id --per-document x.jsonl --shard $i/2 -o "parts/rows-{shard}.$f"; done; done
for i in 0 1; do tessera count -t experts chats.jsonl --per-document x.jsonl --shard $i/2 -o 'parts/count-{shard}'; done
for i in 0 1; do tessera score --weights weights.npy prompted.safetensors --shift --per-document x.jsonl --shard $i/2 -o 'parts/score-{shard}'; done
for i in 0 1; do tessera eval --model int4 --baseline experts chats.jsonl --debug-file x.jsonl --top-k 1 --shard $i/2 -o 'parts/chats-{shard}'; done
for i in 0 1; do tessera eval --model int4 --model experts --baseline experts choices.jsonl --shard $i/2 -o 'parts/ranked-{shard}'; done
for i in 0 1; do tessera eval --model int4 --baseline experts --by layer words.jsonl --shard $i/2 -o 'parts/layers-{shard}'; done
# Baselines: of scored tokens with gaps among them, and of the rolling windows of a tokenizer that adds BOS.
tessera eval --model experts chats.jsonl --precision f32 --save-baseline chats.baseline
tessera eval --model model -t leading words.jsonl --window 4 --save-baseline rolling.baseline
