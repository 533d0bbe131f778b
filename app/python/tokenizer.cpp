#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <filesystem>

#include "arguments.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "in_memory/shared_tokenizer.h"
#include "views/debug_file.h"
#include "views/page.h"

namespace tessera::python {
namespace {

// Of the files' contents, since merges, normalizers and declared tokens change ids as the vocabulary does.
std::uint64_t hash_of_files(const TokenizerOptions& options) {
  constexpr std::size_t kMaxBytes = 64 << 20;  // A GGUF file has its tokenizer first, and then the weights.
  std::uint64_t hash = 0;
  for (const std::string& path : options.files()) {
    if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) continue;
    const MappedFile file(path);
    hash = stable_hash(std::string_view(file.bytes()).substr(0, kMaxBytes), hash);
  }
  return hash;
}

class BoundTokenizer {
 public:
  explicit BoundTokenizer(const nb::dict& arguments) {
    const Keywords keywords(arguments);
    const TokenizerOptions options = keywords.tokenizer();
    const BosEosOptions bos_eos{.bos = keywords.flag("bos"),
                                .eos = keywords.flag("eos"),
                                .bos_id = keywords.whole("bos_id", 0),
                                .eos_id = keywords.whole("eos_id", 0)};
    name_ = options.name;
    tokenizer_ = call_engine(warnings_, [&] {
      auto loaded = std::make_unique<SharedTokenizer>(options, bos_eos, warnings_);
      files_hash_ = hash_of_files(options);
      return loaded;
    });
  }

  nb::object encode(nb::handle text) {
    // A short text is done in microseconds, and getting the GIL back from a busy thread takes milliseconds.
    constexpr std::size_t kMaxBytesWithGil = 2048;
    const std::string_view bytes = utf8_of(text, "text");
    const auto work = [&] { return tokenizer_->encode(bytes, signal_checker()); };
    const Buffer<TokenId> ids = bytes.size() <= kMaxBytesWithGil ? work() : call_engine(warnings_, work);
    warnings_.issue();

    nb::object list = nb::steal(PyList_New(std::ssize(ids)));
    if (!list.is_valid()) throw nb::python_error();
    for (Py_ssize_t i = 0; i < std::ssize(ids); ++i)
      PyList_SetItem(list.ptr(), i, nb::int_(ids[i]).release().ptr());
    return list;
  }

  auto encode_batch(const nb::tuple& texts, const nb::dict& arguments) {
    const std::size_t threads = Keywords(arguments).threads();
    const std::vector<std::string_view> views = utf8_of_each(texts, "texts");
    FlatIds flat =
        call_engine(warnings_, [&] { return tokenizer_->encode_batch(views, threads, signal_checker()); });
    return std::pair(array_of<std::int32_t>(std::move(flat.ids)),
                     array_of<std::int64_t>(std::move(flat.offsets)));
  }

  nb::bytes decode(const nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig>& ids, bool skip_special) {
    constexpr std::size_t kMaxIdsWithGil = 4096;
    const auto work = [&] { return tokenizer_->decode(std::span(ids.data(), ids.size()), skip_special); };
    const Buffer<char> text = ids.size() <= kMaxIdsWithGil ? work() : call_engine(warnings_, work);
    return nb::bytes(text.data(), text.size());
  }

  // The debug file that has this extension.
  nb::bytes dump(nb::handle text, const std::string& extension) {
    const std::string_view bytes = utf8_of(text, "text");
    views::DebugFile file(vocabulary(), {.title = fmt::format("text, as {} tokens", views::short_name(name_)),
                                         .has_scores = false,
                                         .format = views::format_of(extension)});
    const std::string_view written = call_engine(warnings_, [&] {
      tokenizer_->locate(bytes, signal_checker(), [&](const TokenBatch& batch) {
        const std::vector<std::int64_t> ids(batch.ids.begin(), batch.ids.end());
        file.add({.ids = ids, .spans = batch.spans, .spans_origin = batch.fragments[0].first_byte});
      });
      file.finish({});
      return file.text();
    });
    return nb::bytes(written.data(), written.size());
  }

  std::size_t vocab_size() const { return vocabulary().size(); }
  std::optional<TokenId> bos_id() const {
    return tokenizer_->bos_eos().bos ? tokenizer_->bos_eos().bos : vocabulary().bos;
  }
  std::optional<TokenId> eos_id() const {
    return tokenizer_->bos_eos().eos ? tokenizer_->bos_eos().eos : vocabulary().eos;
  }

  // As they were when it was loaded.
  std::uint64_t files_hash() const { return files_hash_; }

 private:
  const Vocabulary& vocabulary() const { return tokenizer_->vocabulary(); }

  std::string name_;
  std::uint64_t files_hash_ = 0;
  Warnings warnings_;
  std::unique_ptr<SharedTokenizer> tokenizer_;
};

}  // namespace

void bind_tokenizer(nb::module_& module) {
  nb::class_<BoundTokenizer>(module, "Tokenizer")
      .def(nb::init<const nb::dict&>())
      .def("encode", &BoundTokenizer::encode, nb::arg().none())
      .def("encode_batch", &BoundTokenizer::encode_batch)
      .def("decode", &BoundTokenizer::decode)
      .def("dump", &BoundTokenizer::dump, nb::arg().none(), nb::arg())
      .def("vocab_size", &BoundTokenizer::vocab_size)
      .def("bos_id", &BoundTokenizer::bos_id)
      .def("eos_id", &BoundTokenizer::eos_id)
      .def("files_hash", &BoundTokenizer::files_hash);
}

}  // namespace tessera::python
