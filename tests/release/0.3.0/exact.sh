# Stored token files name their tokenizer, width and borders.
for f in ids jsonl bin npy llmc megatron; do tessera decode tokens/plain.$f --jsonl; done
tessera decode tokens/set.bin --jsonl
tessera decode tokens/special.ids --lines
tessera decode -t experts tokens/plain.bin* --lines
tessera decode -t gpt2 tokens/plain.ids
# Stored labels and masks.
for f in ids jsonl bin llmc megatron; do tessera pack tokens/chats.$f -o out-$f.jsonl; done
for f in cut fit; do tessera pack tokens/$f.npy -o out-$f.jsonl; done
for f in chats fit; do tessera pack tokens/$f.parquet -o out-$f.jsonl; done
tessera decode tokens/chats.parquet --jsonl
# Stored parts.
tessera merge parts/bin-* --mask-output out.mask -o out.bin && tessera decode out.bin --jsonl
tessera merge parts/bin-*.bin --train-on all --ignore-times -o out.bin
tessera merge parts/rows-*.jsonl --per-document documents.jsonl -o out.jsonl
tessera merge parts/rows-*.parquet -o tmp/a.parquet && tessera pack tmp/a.parquet --keep id -o out.jsonl
tessera merge parts/count-* --per-document out.jsonl
# New token files.
tessera encode words.jsonl --eos --dtype u32 -o out.bin && grep -E '"(borders|dtype|eos_id|tokenizer)"' out.bin.manifest.json && tessera decode out.bin --lines
for f in ids npy; do tessera encode -t experts words.jsonl --eos -o tmp/a.$f && tessera decode tmp/a.$f --lines; done
tessera encode words.jsonl --no-eos -o out.bin
# Conversations.
tessera count -t experts chats.jsonl --keep id --per-document out.jsonl
tessera encode -t experts chats.jsonl -o out.jsonl
tessera encode -t experts chats.jsonl --mask-output out.mask -o out.bin
tessera encode -t experts chats.jsonl --train-on last --allow-special -o out.jsonl
tessera encode -t experts chats.jsonl --train-on all --eos -o out.bin
tessera encode -t experts layouts.jsonl -o out.jsonl
tessera encode -t experts layouts.jsonl --chat-template tagged.jinja --template-arg greeting=Hi -o out.jsonl
tessera encode chats.jsonl --chat-template experts --train-on all
tessera dump -t experts chats.jsonl --docs 2 -f jsonl
# Labels.
tessera pack labelled.jsonl -f jsonl
tail -n 3 labelled.jsonl | tessera pack --train-on all
tessera pack labelled.jsonl --holdout 0.5 --holdout-output val.bin --holdout-mask-output val.mask --mask-output train.mask -o train.bin
tessera pack labelled.jsonl -o out.bin
echo '{"input_ids":[48,25],"labels":[3,1],"id":7}' | tessera pack --keep labels,id -f jsonl
# Dataset folders and tables.
tessera count splits --dataset-split train
tessera count splits
tessera count carded --dataset-split test
tessera encode carded --dataset-config short
tessera decode tokenized --dataset-split train --lines
tessera pack tokenized --glob '*.jsonl'
printf 'id,text\n7,"a \\"b\\""\n' | tessera encode --csv --quoting backslash
echo '{"data":[{"text":"Hello"},{"text":"world"}]}' | tessera encode --jsonl
# Fitting and mixing. One seed gives the same bytes in every release.
printf '1 1 1\n2 2 2 2\n3\n4 4\n' | tessera pack --length 5 --fit -f jsonl
for o in split truncate drop; do printf '1 2 3 4 5 6\n7\n8 9\n' | tessera pack --length 4 --fit --overlong $o --seed 3 -f jsonl; done
tessera pack labelled.jsonl --length 6 --fit --pad-id 1 --mask-output out-masks.npy --per-document out.jsonl -o out.npy
seq 1 100 >tmp/a.ids && seq 101 104 >tmp/b.ids && tessera pack --mix 3:tmp/a.ids --mix 1:tmp/b.ids --tokens 40 --seed 7
seq 1 100 >tmp/a.ids && seq 101 120 >tmp/b.ids && tessera pack --mix 2:tmp/a.ids --mix 1:tmp/b.ids --holdout 0.2 --holdout-output val.ids --length 8
# Searching.
tessera grep -i 'THE [ce]' tokens/plain.bin
tessera grep --json -m 1 'on \w+' tokens/fit.npy
tessera grep -F -c '?' tokens/chats.bin
tessera grep absent labelled.jsonl || echo "exit $?"
