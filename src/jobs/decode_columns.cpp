#include "jobs/decode_columns.h"

#include <algorithm>

#include "base/error.h"
#include "base/input_file.h"
#include "dump/columns.h"
#include "dump/text_output.h"

namespace tessera {
namespace {

std::vector<std::string> split_columns(std::string_view list) {
  std::vector<std::string> columns;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    const std::string& column = columns.emplace_back(dump::trimmed(list.substr(start, end - start)));
    if (column.empty() || column == "0") {
      fail_usage("--columns: \"{}\" is not a column; give names or numbers from 1, as in predictions,targets",
                 column);
    }
    start = end + 1;
  }
  return columns;
}

}  // namespace

void run_decode_columns(const DecodeColumnsOptions& options) {
  if (options.paths.size() > 1) fail_usage("--columns: it copies one file; run it once for each");
  const dump::ColumnOptions columns{split_columns(options.columns), options.pad_id, options.skip_special};
  const std::string path = options.paths.empty() ? "-" : options.paths[0];
  refuse_overwriting_inputs(options.output, {&path, 1});
  refuse_overwriting_inputs(options.output, options.tokenizer.files());

  const auto tokenizer = load_tokenizer(options.tokenizer);
  const MappedFile file(path);
  dump::TextOutput out(options.output);
  with_place(file.name(), [&] {
    dump::decode_columns(file.bytes(), columns, tokenizer->vocabulary(),
                         [&](std::string_view text) { out.write(text); });
  });
  out.commit();
}

}  // namespace tessera
