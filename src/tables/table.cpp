#include "tables/table.h"

#include <dlfcn.h>

#include "base/error.h"
#include "base/private_library.h"
#include "streams/unpack.h"

namespace tessera {
namespace {

const ArrowLibrary& load_arrow_library(std::string_view file) {
  const std::optional<std::string> path = find_private_library("tessera-arrow.so");
  if (!path) {
    fail(
        "{}: Parquet and Arrow need Apache Arrow, and this Tessera has no tessera-arrow.so; "
        "run `tools/setup build`, or install libparquet-dev, and build again",
        file);
  }
  void* const module = dlopen(path->c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* const entry = module == nullptr ? nullptr : dlsym(module, "tessera_arrow_library");
  if (entry == nullptr)
    fail("{}: cannot load Apache Arrow: {}; build or install Tessera again", file, dlerror());
  return *reinterpret_cast<const ArrowLibrary* (*)()>(entry)();
}

}  // namespace

const ArrowLibrary& arrow_library(std::string_view file) {
  static const ArrowLibrary& library = load_arrow_library(file);
  return library;
}

bool starts_table(ByteStream& stream) {
  using namespace std::string_view_literals;
  // Parquet's magic number is a plain word, but a Thrift structure follows it.
  if (stream.starts_with("PAR1\x15") || stream.starts_with("ARROW1\0\0"sv)) return true;
  // An Arrow stream begins with a marker and the length of its schema.
  if (stream.starts_with("\xFF\xFF\xFF\xFF") && stream.peek(8).size() >= 8 && stream.buffered()[7] == '\0')
    return true;
  return has_table_name(stream.name());
}

bool has_table_name(std::string_view path) {
  const std::string extension = content_extension(path);
  return extension == ".parquet" || extension == ".parq" || extension == ".pq" || extension == ".arrow" ||
         extension == ".arrows" || extension == ".feather";
}

std::unique_ptr<Table> open_table(const std::string& path) {
  const auto file = std::make_shared<MappedFile>(path);
  auto stored = std::make_unique<MemoryStream>(file->name(), file->bytes());
  const ByteStream* const original = stored.get();
  const std::unique_ptr<ByteStream> content = unpacked(std::move(stored));
  if (content.get() != original) return open_table(*content);
  // Pages that have been read would stay in this process's memory, so now and then all are dropped.
  const auto note_read = [file, total = std::make_shared<std::atomic<std::uint64_t>>()](std::size_t bytes) {
    constexpr std::uint64_t kStep = 32 << 20;
    if (total->fetch_add(bytes) % kStep + bytes >= kStep) file->release(file->bytes());
  };
  return arrow_library(file->name()).open({file->name(), file->bytes(), file, note_read});
}

std::unique_ptr<Table> open_table(ByteStream& stream) {
  constexpr std::size_t kStep = 1 << 20;
  const ArrowLibrary& library = arrow_library(stream.name());
  const auto bytes = std::make_shared<Buffer<char>>();
  while (const std::size_t count = stream.read_some({bytes->room(kStep), kStep}))
    bytes->resize(bytes->size() + count);
  return library.open({stream.name(), PaddedText(*bytes), bytes});
}

}  // namespace tessera
