// `decode --columns`, which makes someone else's debug file readable.

#include <algorithm>

#include "base/error.h"
#include "base/input_file.h"
#include "base/outputs.h"
#include "base/text.h"
#include "base/utf8.h"
#include "commands/decode.h"
#include "streams/text_stream.h"
#include "tables/table.h"
#include "views/text_output.h"

namespace tessera {
namespace {

std::vector<std::string> split_columns(std::string_view list) {
  std::vector<std::string> columns;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    const std::string& column = columns.emplace_back(trimmed(list.substr(start, end - start)));
    if (column.empty() || column == "0") {
      fail_usage("--columns: \"{}\" is not a column; give names or numbers from 1, as in predictions,targets",
                 column);
    }
    start = end + 1;
  }
  return columns;
}

// The file itself, unless it has to be unpacked or converted into `storage`.
std::string_view text_of(const MappedFile& file, std::string& storage) {
  auto stream = std::make_unique<MemoryStream>(file.name(), file.bytes());
  if (starts_table(*stream)) {
    fail(
        "{}: --columns reads CSV, TSV and JSON lines, not Parquet or Arrow; without it, the column "
        "\"input_ids\" is decoded",
        file.name());
  }
  const TextStream text = open_text(std::move(stream));
  if (text.is_verbatim) return file.bytes();
  if (text.mark_bytes != 0) storage = utf8::kByteOrderMark;
  while (text.bytes->fill()) continue;
  return storage += text.bytes->buffered();
}

}  // namespace

void decode_columns(std::string_view columns, DecodeOptions options, const CommandContext& context) {
  if (options.lines || options.jsonl || options.input.format || options.input.dtype) {
    fail_usage("--columns: the file keeps its own format; drop --lines, --jsonl, --format and --dtype");
  }
  if (options.input.paths.size() > 1) fail_usage("--columns: it copies one file; run it once for each");
  const std::vector<std::string> chosen = split_columns(columns);
  const std::string path = options.input.paths.empty() ? "-" : options.input.paths[0];
  const auto tokenizer = load_tokenizer_for(options.input, options.tokenizer, context.log);
  Outputs outputs(join_paths({{&path, 1}, options.tokenizer.files()}), context.memory);
  views::TextOutput out(outputs.open(options.output));

  const MappedFile file(path);
  std::string storage;
  const std::string_view text = text_of(file, storage);
  with_place(file.name(), [&] {
    rewrite_columns(text, chosen, options, tokenizer->vocabulary(),
                    [&](std::string_view part) { out.write(part); });
  });
  out.finish();
  outputs.commit();
}

}  // namespace tessera
