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
