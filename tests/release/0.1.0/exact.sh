# Reading text.
tessera encode --text "Hello world"
tessera encode --text= --eos
tessera encode --text -x --bos
tessera encode <story.txt
tessera encode story.txt - windows.txt <latin1.txt
tessera encode story.txt.gz utf16.txt --lines
tessera encode windows.txt --lines --strip
tessera encode story.txt --separator $'\n\n'
tessera encode story.txt.gz windows.txt --binary
tessera encode latin1.txt --invalid-utf8 keep
tessera encode latin1.txt --invalid-utf8=replace
tessera encode records.jsonl array.json
tessera encode records.jsonl --lines
tessera encode --jsonl <records.jsonl
tessera encode --field meta.title <records.jsonl
tessera encode broken.jsonl --bad-records skip
tessera encode corpus -j 1
tessera encode corpus/ --threads 3 --chunk-bytes 16 -q
cp story.txt tmp/-x && cp story.txt 'tmp/[a,b]' && cd tmp && tessera encode '[a,b]' -v -- -x
# Tokenizers.
tessera encode story.txt --allow-special --bos --eos
tessera encode story.txt --lines --bos-id 1 --eos-id 010
tessera encode story.txt -t gpt2 --dict dict.txt --bos --eos
tessera encode story.txt -t model --eos --allow-special
tessera encode story.txt --tokenizer model/tokenizer.json
tessera encode story.txt -tpair
tessera encode story.txt -t ranks.tiktoken --pattern ' ?\p{L}+|\p{N}|\s+'
for t in unigram bpe; do tessera encode words.jsonl story.txt -t $t.model --bos --eos; done
for t in unigram.model bpe.model model pair; do tessera encode words.jsonl -t $t | tessera decode -t $t --lines; done
mkdir -p tmp/hub/models--a--b/{refs,snapshots} && printf 12ab >tmp/hub/models--a--b/refs/main && cp -rL model tmp/hub/models--a--b/snapshots/12ab && HF_HUB_CACHE=tmp/hub tessera encode -t a/b story.txt
tessera encode parse.txt --two-stage
tessera encode parse.txt --labels labels.txt --lowercase
tessera encode parse.txt --labels labels.txt --skip-two-stage
tessera encode parse.txt --split '[ :]+' --offsets -f jsonl
tessera encode parse.txt --labels labels.txt | tessera decode --labels labels.txt
tessera encode story.txt --dict dict.txt | tessera decode --dict dict.txt
# Writing token files.
for f in ids jsonl bin npy llmc megatron; do tessera encode corpus --eos -f $f -o out-$f; done
for f in bin npy llmc megatron; do tessera encode corpus --bos --dtype u32 --format $f --output out-$f; done
for e in txt jsonl bin npy; do tessera encode corpus -o out.$e; done
for f in ids jsonl bin npy llmc megatron; do tessera encode records.jsonl --eos -f $f --file-tokens 30 -o out.$f; done
for f in ids jsonl bin npy llmc megatron; do tessera encode /dev/null --lines -f $f -o out-$f; done
tessera encode records.jsonl --eos --strip --offsets -f jsonl
tessera encode story.txt -f bin -o -
tessera encode story.txt --file-tokens 20 -o out.bin && tessera encode story.txt --file-tokens 50 -o out.bin --force
for i in 1 2; do tessera encode story.txt --resume -o tmp/out.bin; done && cat tmp/out.bin
# Reading the release's token files.
for f in ids jsonl bin npy llmc megatron megatron.bin megatron.idx; do tessera decode tokens/whole.$f; done
for f in npy llmc megatron; do tessera decode tokens/wide.$f --jsonl; done
tessera decode tokens/wide.bin --dtype u32 --skip-special -o out.txt
tessera decode -f bin --batch-tokens 3 <tokens/whole.bin
gzip <tokens/whole.npy | tessera decode
tessera decode tokens/offsets.jsonl hf.jsonl printed.ids rows.npy --lines
tessera decode predictions.ids targets.ids --pad-id 50256 --lines
echo 13328 | tessera decode --jsonl
tessera decode --columns predictions,targets table.tsv
tessera decode --columns 2,3 --skip-special --pad-id 995 table.tsv -o out.tsv
tessera decode --columns predictions table.csv
tessera decode --columns out.ids table.jsonl
# Merging the release's parts, and then new ones.
for f in ids jsonl bin npy llmc megatron; do tessera merge parts/$f-* -o out-$f; done
for f in ids llmc megatron; do tessera merge parts/cut-$f-*.manifest.json -o out.$f; done
tessera merge parts/offsets-* -o out.jsonl && tessera merge parts/offsets-* -o out.jsonl --force
tessera merge parts/ids-00001.ids parts/ids-00000.ids
tessera merge parts/count-*
for i in 0 1 2; do tessera encode corpus --eos -f megatron --shard $i/3 --resume -o 'tmp/{shard}'; done && tessera merge tmp/*.json -o out
for i in 0 1; do tessera encode records.jsonl --eos --shard $i/2 -o 'tmp/{shard}.npy'; done && cp tmp/*.npy .
for i in 0 1; do tessera count corpus --shard $i/2 -o 'tmp/{shard}'; done && tessera merge tmp/*
# Counting.
tessera count story.txt
tessera count corpus story.txt --bos --eos -o out.txt
tessera count --lines --strip <story.txt
# Views.
tessera dump --text 'Hello, 世界'
for f in table tsv jsonl html; do tessera dump records.jsonl latin1.txt --eos -f $f -o out-$f; done
for e in txt tsv jsonl html; do tessera dump --ids tokens/whole.megatron -o out.$e; done
tessera dump story.txt --color always
tessera dump story.txt --color never --limit 4
tessera dump records.jsonl --docs 2-3 -f tsv
for d in 3 4-; do tessera dump --ids tokens/whole.ids --docs $d -f jsonl; done
tessera dump --ids tokens/wide.bin --dtype u32 --limit 5
tessera dump --ids hf.jsonl rows.npy
tessera dump parse.txt --labels labels.txt --lowercase -f tsv
tessera dump words.jsonl -t unigram.model --bos -f jsonl
for f in table tsv jsonl html; do tessera compare --predictions predictions.ids --targets targets.ids --pad-id 50256 -f $f -o out-$f; done
tessera compare --predictions predictions.ids --targets targets.ids --sources targets.ids --mismatches --color always
tessera compare --predictions rows.npy --targets hf.jsonl -o out.tsv
# Config files, and the last of a repeated option.
tessera encode story.txt --config config.toml
tessera encode story.txt --config config.toml --separator the -f ids
tessera count records.jsonl --config config.toml
tessera decode tokens/whole.bin --config config.toml
tessera dump story.txt --config config.toml
tessera encode --text a --text b --eos --eos -f jsonl -f ids
tessera encode --text a --eos=false
# Success, whatever is printed.
for a in --version -V --help -h help "help dump" "score --help" "eval -h"; do tessera $a | grep -c tessera >/dev/null; done
seq 100000 >tmp/long && tessera dump tmp/long -f tsv | head -n 2
# Bad data: exit 1, and nothing is written.
tessera encode missing.txt -o out.bin
tessera encode broken.jsonl -o out.bin
tessera encode latin1.txt --invalid-utf8 error -o out.bin
head -c 60 story.txt.gz | tessera encode -o out.bin
tessera encode story.txt -t missing/model
echo 50257 | tessera decode
echo 1 two | tessera decode
head -c 150 tokens/whole.npy | tessera decode -o out.txt
tessera decode --columns source table.tsv -o out.tsv
tessera compare --predictions rows.npy --targets targets.ids
tessera score --logits logits.npy --targets rows.npy --shift
tessera score --logits logits.npy --targets targets.npy --shift --vocab-size 5
tessera eval --model corpus story.txt
tessera merge parts/bin-00000.bin -o out.bin
tessera merge parts/bin-00000.bin parts/npy-00001.npy -o out.bin
tessera merge parts/grid-0000[012]
head -c 100 parts/logits-00001 >tmp/cut && tessera merge parts/logits-00000 tmp/cut
# A wrong command line: exit 2.
tessera
tessera encdoe
tessera encode --line
tessera encode -o
tessera encode -j 0
tessera encode --eos-id -1
tessera encode --labels ''
tessera encode -f text
tessera encode --text a story.txt
tessera encode --lines --jsonl
tessera encode --lines --separator ,
tessera encode story.txt --offsets
tessera encode story.txt --shard 2/2 -o out.bin
tessera encode story.txt -t ranks.tiktoken
cp story.txt tmp/a && tessera encode tmp/a -o tmp/a
printf '[encode]\nline = true' >tmp/c && tessera encode --config tmp/c
printf '[encode]\nlines = true\nseparator = ","' >tmp/c && tessera encode --config tmp/c
TESSERA_CPU=sse tessera encode
tessera decode --lines --jsonl
tessera dump story.txt --docs 3-1
tessera compare --predictions predictions.ids
tessera compare --predictions predictions.ids --targets targets.ids extra
tessera score --logits logits.npy --targets targets.npy
tessera score --logits logits.npy --targets targets.npy --shift --no-shift
tessera score --logits logits.npy --hidden hidden.npy --targets targets.npy --shift
tessera score --logits logits.npy --targets targets.npy --shift --label-smoothing nan
tessera eval story.txt
tessera eval --model model story.txt --stride 4 --last-word
