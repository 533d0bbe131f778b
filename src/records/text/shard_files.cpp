#include "records/text/shard_files.h"

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/input_file.h"
#include "records/json/json_array.h"
#include "records/text/delimiter.h"
#include "streams/text_stream.h"

namespace tessera {
namespace {

struct Border {
  std::size_t file;
  std::uint64_t offset;
};

// The start of a document near `wanted`, or the file's size. It never falls as `wanted` rises, and depends on
// nothing else, so neighbouring shards agree on it.
std::uint64_t document_start(const Corpus& corpus, const CorpusFile& file, std::uint64_t size,
                             std::uint64_t wanted) {
  const std::uint64_t nearest_edge = wanted <= size / 2 ? 0 : size;
  if (file.layout == Layout::whole || wanted == 0) return nearest_edge;

  const MappedFile mapped(file.path);
  const TextStream text =
      open_text(std::make_unique<MemoryStream>(file.name, mapped.bytes()), corpus.options());
  const std::string_view content = mapped.bytes().substr(text.mark_bytes);
  if (!text.is_verbatim || (file.layout == Layout::records && starts_json_array(content).value_or(false))) {
    return nearest_edge;
  }
  const std::string_view delimiter = corpus.delimiter(file.layout);
  const std::uint64_t from = wanted - std::min<std::uint64_t>(wanted, text.mark_bytes + delimiter.size());
  const std::size_t found = find_certain_delimiter(content, delimiter, from);
  return found == std::string_view::npos ? size : text.mark_bytes + found + delimiter.size();
}

Border border_at(const Corpus& corpus, std::uint64_t position) {
  const std::vector<CorpusFile>& files = corpus.files();
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::uint64_t size = files[i].size.value_or(0);
    if (position < size) {
      const std::uint64_t offset = document_start(corpus, files[i], size, position);
      return offset < size ? Border{i, offset} : Border{i + 1, 0};
    }
    position -= size;
  }
  return {files.size(), 0};
}

}  // namespace

std::vector<CorpusFile> files_of_shard(const Corpus& whole) {
  const std::vector<CorpusFile>& files = whole.files();
  for (const CorpusFile& file : files) {
    if (!file.size) fail_usage("{}: a pipe cannot be shared out among shards; name files", file.name);
  }
  const Shard shard = whole.options().shard;
  const std::uint64_t total = whole.stored_bytes();
  const Border begin = shard.index == 0 ? Border{0, 0} : border_at(whole, shard.begin(total));
  const Border end = border_at(whole, shard.end(total));
  if (begin.file == end.file && begin.offset == end.offset) return {};

  std::vector<CorpusFile> part(files.begin() + begin.file, files.begin() + end.file + (end.offset != 0));
  part.front().begin = begin.offset;
  if (end.offset != 0) part.back().end = end.offset;
  return part;
}

}  // namespace tessera
