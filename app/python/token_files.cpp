// What tessera.TokenFile needs of the one reader: where the ids lie, and where each document ends.
#include <nanobind/stl/optional.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "arguments.h"
#include "base/bytes.h"
#include "base/temporary_file.h"
#include "commands/options/groups.h"
#include "token_files/token_inputs.h"

namespace tessera::python {
namespace {

// A temporary file that only grows, for Python to map.
struct Spill {
  TemporaryFile file;
  std::uint64_t size = 0;

  void append(std::string_view bytes) { file.write_at(std::exchange(size, size + bytes.size()), bytes); }
  nb::object path() const { return size == 0 ? nb::none() : nb::object(bytes_of(file.path())); }
};

class BoundTokenFiles {
 public:
  // No tokenizer is loaded, so any id passes.
  explicit BoundTokenFiles(const nb::list& words) {
    Command command("TokenFile", "");
    command.option("FILE", "", input_.paths, "");
    add_token_format_option(command, input_.format, "");
    add_dtype_option(command, input_.dtype);
    add_file_choice_options(command, input_.choice);
    parse_words(command, words);
  }

  // The files of ids, and all that go with them.
  nb::list files() const {
    nb::list paths;
    for (const std::string& path : input_.files()) paths.append(bytes_of(path));
    return paths;
  }

  // For each file its path, where its ids begin, and the size of one. None unless they lie end to end in all.
  nb::object stored_ids() {
    const auto layouts = call_engine(warnings_, [&](Progress& progress) {
      std::vector<std::optional<TokenFileLayout::StoredIds>> found;
      for (const TokenInput& each : find_token_inputs(input_)) {
        TokenInputOptions alone = input_;
        alone.paths = {each.index.empty() ? each.path : each.index};
        alone.choice = {};
        alone.labels = LabelUse::ignore;
        TokenReader reader(alone, no_vocabulary_);
        TokenBatch first;
        reader.read(first);
        if (first.fragments.empty()) reader.read(first);  // a failure waits for the next read
        if (!found.emplace_back(reader.layout(0).stored)) break;
        progress.advance(0);
      }
      return found;
    });
    nb::list list;
    for (const auto& stored : layouts) {
      if (!stored) return nb::none();
      list.append(nb::make_tuple(bytes_of(stored->path), stored->offset, size_of(stored->dtype)));
    }
    return list;
  }

  // Reads every id, and gives the fields of tessera._token_file._Index. Its two arrays come as paths, which
  // last as long as this object.
  nb::tuple scan(bool copies_ids, std::optional<TokenId> bos, std::optional<TokenId> eos) {
    Spill& copied = spills_.emplace_back();
    Spill& trained = spills_.emplace_back();
    std::optional<std::string> without_borders;
    bool has_other_labels = false;
    Buffer<std::uint64_t> offsets = call_engine(warnings_, [&](Progress& progress) {
      Buffer<std::uint64_t> ends;
      ends.push_back(0);
      std::uint64_t tokens = 0;
      TokenReader reader(input_, no_vocabulary_, warnings_);
      const auto deliver = [&](const TokenBatch& batch, std::size_t /*slot*/) {
        for (const Fragment& fragment : batch.fragments) {
          const TokenFileLayout& layout = reader.layout(fragment.file);
          if (!layout.has_borders && layout.documents != 1U) without_borders = reader.paths()[fragment.file];
          if (bos || eos) {
            add_marked_ends(batch.ids_of(fragment), tokens + fragment.ids_begin, bos, eos, ends);
          } else if (fragment.ends_document) {
            ends.push_back(tokens + fragment.ids_end);
          }
        }
        for (const std::string_view kept : batch.kept) has_other_labels |= !kept.empty();
        if (copies_ids) copied.append(as_bytes(std::span<const TokenId>(batch.ids)));
        if (!batch.trained.empty()) {
          train_up_to(trained, tokens);
          trained.append(as_bytes(std::span<const std::uint8_t>(batch.trained)));
        }
        tokens += batch.ids.size();
        return true;
      };
      ThreadPool this_thread(1);
      reader.read_all(this_thread, progress, {.deliver = deliver});
      if (ends.end()[-1] != tokens) ends.push_back(tokens);
      if (trained.size != 0) train_up_to(trained, tokens);
      return ends;
    });
    return nb::make_tuple(array_of<std::int64_t>(std::move(offsets)),
                          without_borders ? nb::object(bytes_of(*without_borders)) : nb::none(),
                          has_other_labels, copied.path(), trained.path());
  }

 private:
  // A document begins with each BOS, or else ends with each EOS. `first` is the position of ids[0].
  static void add_marked_ends(std::span<const TokenId> ids, std::uint64_t first, std::optional<TokenId> bos,
                              std::optional<TokenId> eos, Buffer<std::uint64_t>& ends) {
    const TokenId marker = bos.value_or(eos.value_or(0));
    for (std::size_t at = 0; (at += find_id(ids.subspan(at), marker)) < ids.size(); ++at) {
      if (const std::uint64_t end = first + at + (bos ? 0 : 1); end != 0) ends.push_back(end);
    }
  }

  // Beside documents with labels, the others are trained throughout.
  static void train_up_to(Spill& trained, std::uint64_t tokens) {
    constexpr std::uint64_t kStep = 1 << 20;
    while (trained.size < tokens) trained.append(std::string(std::min(kStep, tokens - trained.size), 1));
  }

  TokenInputOptions input_{.labels = LabelUse::show, .allow_unknown = true, .format_setting = "format"};
  Vocabulary no_vocabulary_;
  Warnings warnings_;
  std::deque<Spill> spills_;
};

}  // namespace

void bind_token_files(nb::module_& module) {
  nb::class_<BoundTokenFiles>(module, "TokenFiles")
      .def(nb::init<const nb::list&>())
      .def("files", &BoundTokenFiles::files)
      .def("stored_ids", &BoundTokenFiles::stored_ids)
      .def("scan", &BoundTokenFiles::scan, nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace tessera::python
