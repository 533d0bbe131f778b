# Stored parts.
tessera merge parts/bin-* -o out.bin
tessera merge parts/megatron-* -o out
tessera merge parts/count-* --per-document out.jsonl
# Records and tokenizers.
tessera count records.jsonl --per-document out.jsonl
tessera count corpus --glob '*.gz'
printf 'id,text\n7,"a, b"\n' | tessera encode --csv --keep id --per-document out.jsonl
tessera encode --text '<pad>a' --special '<pad>=50300' --allow-special
# One seed gives the same bytes in every release.
tessera pack whole.bin --shuffle -o out.bin
tessera pack whole.bin --shuffle --seed 7 --holdout 0.5 --holdout-output val.jsonl -o train.jsonl --per-document out.jsonl
tessera pack whole.bin --length 16 -o out.npy
# Looking at tokens.
tessera vocab 995 50256 -f tsv
tessera vocab --grep '^ ?[Hh]ello$' -f jsonl
tessera dump --ids whole.bin --at 5 --limit 3 -f jsonl
echo '{"input_ids":[48,25,3363],"labels":[-100,-100,3363]}' | tessera dump --ids -f tsv
echo 995 -100 50300 | tessera decode --unknown-ids show
# More that was stored.
tessera merge parts/rows-*.parquet --per-document out.jsonl -o tmp/a.parquet && tessera decode tmp/a.parquet --jsonl
tessera merge parts/cut-*.manifest.json -o tmp/a.npy && tessera decode tmp/a_*.npy
tessera decode whole.parquet --jsonl
tessera decode -t model words.bin
# The commands of the manual, on these files.
tessera encode -t model words.jsonl --eos -o tmp/a.bin && tessera dump -t model --ids tmp/a.bin --at 2 --limit 6 -f tsv
tessera encode -t model records.jsonl --eos -o tmp/a.bin && tessera pack -t model tmp/a.bin --shuffle --holdout 0.5 --holdout-output val.bin -o train.bin
tessera encode records.jsonl --eos --keep id --per-document records.out.jsonl -o tmp/a.bin && tessera pack tmp/a.bin --shuffle --per-document packed.jsonl -o train.bin
tessera encode corpus --glob '*.jsonl' --glob '!b*' --field meta.title --eos -o out.bin
tessera encode records.jsonl --eos --file-tokens 25 -o part.bin
tessera encode --text "Hello world" --eos -f jsonl --offsets
printf '{"text": "Hello"}\n{"text": null}\n' | tessera encode --jsonl --bad-records skip
printf '1 1\n2 2 2\n3\n4 4\n' | tessera pack --shuffle --seed 1
printf '1 2 3\n4 5 6 7 8\n' | tessera pack --length 3
tessera pack whole.bin -f megatron -o out
tessera pack whole.bin --eos-id 13 --ids-dtype u16 --dtype u32 --shuffle --file-tokens 40 -o out.bin
tessera pack whole.parquet -o out.jsonl
printf 'step\tprediction\n100\t[15496, 995, -100]\n' | tessera decode --columns prediction
echo 'tensor([15496, 995, -100])' | tessera decode --lines --unknown-ids show
tessera compare --sources targets.ids --predictions predictions.ids --targets targets.ids --mismatches -f tsv
