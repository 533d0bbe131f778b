#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <filesystem>
#include <functional>

#include "arguments.h"
#include "arrow_column.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "commands/options/groups.h"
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

// With the threads.
std::pair<chat::Options, std::size_t> chat_options_of(const nb::list& words) {
  chat::Options options;
  Command command("encode_chats", "");
  add_conversation_options(command, options);
  const std::size_t threads = parse_words(command, words).threads;
  return {options, threads};
}

class BoundTokenizer {
 public:
  explicit BoundTokenizer(const nb::list& words) {
    TokenizerOptions options;
    BosEosOptions bos_eos;
    Command command("Tokenizer", "");
    add_tokenizer_options(command, options);
    add_bos_eos_options(command, bos_eos);
    parse_words(command, words);
    tokenizer_ = call_engine(warnings_, [&](Progress&) {
      auto loaded = std::make_unique<SharedTokenizer>(options, bos_eos, warnings_);
      files_hash_ = hash_of_files(options);
      return loaded;
    });
  }

  nb::object encode(nb::handle text) {
    // A short text is done in microseconds, and getting the GIL back from a busy thread takes milliseconds.
    constexpr std::size_t kMaxBytesWithGil = 2048;
    const std::string_view bytes = utf8_of(text, "text");
    const auto work = [&](Progress& progress) { return tokenizer_->encode(bytes, progress); };
    Progress silent;
    const Buffer<TokenId> ids =
        bytes.size() <= kMaxBytesWithGil ? work(silent) : call_engine(warnings_, work);
    warnings_.issue();

    nb::object list = nb::steal(PyList_New(std::ssize(ids)));
    if (!list.is_valid()) throw nb::python_error();
    for (Py_ssize_t i = 0; i < std::ssize(ids); ++i)
      PyList_SetItem(list.ptr(), i, nb::int_(ids[i]).release().ptr());
    return list;
  }

  nb::tuple encode_batch(const nb::tuple& texts, const nb::dict& arguments) {
    return encode_views(utf8_of_each(texts, "texts"), arguments);
  }

  // None for a column of another type than text.
  nb::object encode_column(nb::handle column, const nb::dict& arguments) {
    const std::optional<ArrowTexts> found = texts_of_column(column);
    return found ? nb::object(encode_views(found->texts, arguments)) : nb::none();
  }

  nb::tuple encode_chats(const nb::tuple& records, const nb::list& words) {
    const auto [options, threads] = chat_options_of(words);
    const std::vector<std::string_view> views = utf8_of_each(records, "conversations");
    FlatIds flat = call_engine(warnings_, std::bind_front(&SharedTokenizer::encode_chats, tokenizer_.get(),
                                                          std::span(views), options, threads));
    return nb::make_tuple(array_of<std::int32_t>(std::move(flat.ids)),
                          array_of<std::int64_t>(std::move(flat.offsets)),
                          array_of<bool>(std::move(flat.trained)));
  }

  nb::bytes decode(const nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig>& ids, bool skip_special) {
    constexpr std::size_t kMaxIdsWithGil = 4096;
    const auto work = [&](Progress&) {
      return tokenizer_->decode(std::span(ids.data(), ids.size()), skip_special);
    };
    Progress silent;
    const Buffer<char> text = ids.size() <= kMaxIdsWithGil ? work(silent) : call_engine(warnings_, work);
    return nb::bytes(text.data(), text.size());
  }

  // The debug file that has this extension.
  nb::bytes dump(nb::handle text, const std::string& extension) {
    const std::string_view bytes = utf8_of(text, "text");
    views::DebugFile file(vocabulary(), {.title = fmt::format("text, as {} tokens",
                                                              views::short_name(tokenizer_->options().name)),
                                         .has_scores = false,
                                         .format = views::format_of(extension)});
    const std::string_view written = call_engine(warnings_, [&](Progress& progress) {
      tokenizer_->locate(bytes, progress, [&](const TokenBatch& batch) {
        const std::vector<std::int64_t> ids(batch.ids.begin(), batch.ids.end());
        file.add({.ids = ids, .spans = batch.spans, .spans_origin = batch.fragments[0].first_byte});
      });
      file.finish({});
      return file.text();
    });
    return bytes_of(written);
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

  const SharedTokenizer& shared() const { return *tokenizer_; }

 private:
  nb::tuple encode_views(std::span<const std::string_view> texts, const nb::dict& arguments) {
    const std::size_t threads = Keywords(arguments).threads();
    FlatIds flat = call_engine(
        warnings_, [&](Progress& progress) { return tokenizer_->encode_batch(texts, threads, progress); });
    return nb::make_tuple(array_of<std::int32_t>(std::move(flat.ids)),
                          array_of<std::int64_t>(std::move(flat.offsets)));
  }

  const Vocabulary& vocabulary() const { return tokenizer_->vocabulary(); }

  std::uint64_t files_hash_ = 0;
  Warnings warnings_;
  std::unique_ptr<SharedTokenizer> tokenizer_;
};

// A chat template as lm-evaluation-harness uses one: messages in, text out. The GIL guards the renderer.
class BoundTemplate {
 public:
  BoundTemplate(const BoundTokenizer& tokenizer, const nb::list& words)
      : conversations_(chat_options_of(words).first, tokenizer.shared().options(), tokenizer.shared()),
        renderer_(conversations_.format()) {}

  nb::bytes source() const { return bytes_of(conversations_.format().source()); }

  nb::bytes render(nb::handle messages_as_json, bool add_prompt) {
    const Buffer<char> padded(utf8_of(messages_as_json, "messages"));
    chat::Record record;
    record.json[chat::Record::messages] = PaddedText(padded);
    return bytes_of(renderer_.text_of(record, add_prompt));
  }

 private:
  Conversations conversations_;
  chat::Renderer renderer_;
};

}  // namespace

void bind_tokenizer(nb::module_& module) {
  nb::class_<BoundTokenizer>(module, "Tokenizer")
      .def(nb::init<const nb::list&>())
      .def("encode", &BoundTokenizer::encode, nb::arg().none())
      .def("encode_batch", &BoundTokenizer::encode_batch)
      .def("encode_column", &BoundTokenizer::encode_column)
      .def("encode_chats", &BoundTokenizer::encode_chats)
      .def("decode", &BoundTokenizer::decode)
      .def("dump", &BoundTokenizer::dump, nb::arg().none(), nb::arg())
      .def("vocab_size", &BoundTokenizer::vocab_size)
      .def("bos_id", &BoundTokenizer::bos_id)
      .def("eos_id", &BoundTokenizer::eos_id)
      .def("files_hash", &BoundTokenizer::files_hash);
  nb::class_<BoundTemplate>(module, "ChatTemplate")
      .def(nb::init<const BoundTokenizer&, const nb::list&>(), nb::keep_alive<1, 2>())
      .def("source", &BoundTemplate::source)
      .def("render", &BoundTemplate::render);
  module.attr("CONVERSATION_FIELDS") = chat::Record::kNames;
}

}  // namespace tessera::python
