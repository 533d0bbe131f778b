#include "eval/baseline/saved.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/input_file.h"
#include "linalg/widen.h"
#include "score/scorer.h"
#include "tensor/gguf.h"

namespace tessera::eval {
namespace {

constexpr std::string_view kSavedMagic = "TESSBASE";
constexpr std::string_view kSavedEnd = "BASEENDS";
constexpr auto kSavedVersion = static_cast<std::uint64_t>(WindowRules::current);
constexpr std::uint64_t kMaxSavedWidth = 1 << 24;

static_assert(std::endian::native == std::endian::little && sizeof(SavedHeader) == 128);

// What stands before the states of a sequence.
struct SavedSequence {
  std::uint64_t key;  // of its ids
  std::uint64_t rows;
  std::uint64_t checksum;

  std::uint64_t checksum_with(std::string_view states) const { return stable_hash(states, key + rows); }
};

// Of the ids and of which are scored, which their count and the gaps among them say. The header has the BOS.
std::uint64_t key_of(const Sequence& sequence) {
  const std::size_t bos = sequence.has_added_bos ? 1 : 0;
  const std::span<const std::uint32_t> scored = sequence.scored;
  std::uint64_t key = stable_hash(as_bytes(std::span(sequence.ids).subspan(bos)), 2 * scored.size() + bos);
  for (std::size_t i = 0; i < scored.size(); ++i) {
    const std::size_t next = i + 1 < scored.size() ? scored[i + 1] : sequence.ids.size();
    if (next != scored[i] + 1) key = stable_hash(as_bytes(scored.subspan(i, 1)), key + next);
  }
  return key;
}

std::optional<ElementType> head_type_named(std::string_view name) {
  for (const StoredType& stored : stored_types()) {
    if (stored.name == name && (is_real(stored.type) || stored.gguf_code)) return stored.type;
  }
  return std::nullopt;
}

// The first option in which two runs differ, or nothing.
std::string_view differing_option(const RunOptions& a, const RunOptions& b) {
  if (a.last_word != b.last_word) return "last_word";
  if (a.llama_cpp != b.llama_cpp) return "llama_cpp";
  if (a.stride != b.stride) return "stride";
  if (a.window != b.window) return "window";
  if (a.choice_delimiter != b.choice_delimiter) return "choice_delimiter";
  if (a.precision != b.precision) return "precision";
  return a.bos_id != b.bos_id ? "bos_id" : "";
}

class SavedBaseline final : public Baseline {
 public:
  explicit SavedBaseline(const std::string& path) : file_(path), profile_{path}, rest_(file_.bytes()) {
    read_header();
    read_model();
    sequences_ = rest_;
  }

  const Profile& profile() const override { return profile_; }
  std::vector<std::string> files() const override { return {profile_.path}; }

  void start(const RunOptions& options) override {
    // Naming the BOS token that the baseline would have had anyway changes nothing for it.
    RunOptions saved = header_.options;
    RunOptions wanted = options;
    for (RunOptions* run : {&saved, &wanted}) run->bos_id = run->bos_id != 0 ? run->bos_id : header_.bos;
    const std::string_view option = differing_option(saved, wanted);
    if (option == "window") {
      fail("{}: saved for another protocol, with a window of {} and not {}; give {}, or save it again",
           profile_.path, saved.window, wanted.window, setting("window", std::to_string(saved.window)));
    }
    if (!option.empty()) {
      fail("{}: saved for another protocol, which differs in {}; give both runs the same options",
           profile_.path, setting(option));
    }
    rest_ = sequences_;
    states_.clear();
  }

  void add(const Sequence& sequence, std::uint64_t document) override {
    const auto [saved, states] = next(sequence, document);
    require_intact(saved.checksum == saved.checksum_with(states));
    states_.append(states);
    release_passed();
  }

  void skip(const Sequence& sequence, std::uint64_t document) override {
    next(sequence, document);
    release_passed();
  }

  void finish() override {
    if (rest_.empty()) return;
    const auto [saved, states] = take_sequence();
    require_intact(saved.checksum == saved.checksum_with(states));
    fail_other_text("which goes on after this ends");
  }

  MatrixView take_states(ThreadPool&, const PassProgress& /*progress*/) override {
    const std::size_t rows = states_.size() / row_bytes();
    states_.clear();
    return {states_.data(), ElementType::f32, rows, header_.width, header_.width};
  }

 private:
  struct Stored {
    SavedSequence sequence;
    std::string_view states;
  };

  void read_header() {
    if (rest_.size() >= offsetof(SavedHeader, options)) {
      std::memcpy(&header_.version, &rest_[offsetof(SavedHeader, version)], sizeof header_.version);
      if (header_.version == 0 || header_.version > kSavedVersion) {
        fail(
            "{}: the saved baseline has format version {}, and we read 1 to {}; save it again with this "
            "release",
            profile_.path, header_.version, kSavedVersion);
      }
    }
    if (!rest_.ends_with(kSavedEnd))
      fail("{}: the saved baseline is truncated; copy it again, or save it again", profile_.path);
    rest_.remove_suffix(kSavedEnd.size());
    header_ = take_value<SavedHeader>();
  }

  void read_model() {
    const std::string_view name(header_.head_type, sizeof header_.head_type);
    const ElementType type = head_type_named(name.substr(0, name.find('\0'))).value_or(ElementType::boolean);
    const std::uint64_t rows = header_.head_rows;
    const std::uint64_t width = header_.width;
    require_intact(type != ElementType::boolean && rows != 0 && rows <= kMaxVocabulary && width != 0 &&
                   width <= kMaxSavedWidth && width % block_of(type).values == 0 &&
                   header_.token_hashes != 0 && std::isfinite(header_.softcap));
    const std::string_view head = take(rows, bytes_of(type, width));
    const std::string_view hashes = take(header_.token_hashes, sizeof(std::uint32_t));
    require_intact(header_.checksum == header_.checksum_with(head, hashes));

    profile_.head = {head.data(), type, rows, width, width};
    profile_.softcap = header_.softcap;
    profile_.window_rules = static_cast<WindowRules>(header_.version);
    if (header_.bos != 0) profile_.bos = static_cast<TokenId>(header_.bos - 1);
    profile_.adds_bos = header_.adds_bos != 0;
    profile_.token_hashes.resize(header_.token_hashes);
    std::memcpy(profile_.token_hashes.data(), hashes.data(), hashes.size());
  }

  Stored next(const Sequence& sequence, std::uint64_t document) {
    if (rest_.empty()) fail_other_text(fmt::format("which ends before document {} does", document));
    const Stored stored = take_sequence();
    if (stored.sequence.key == key_of(sequence) && stored.sequence.rows == sequence.scored.size())
      return stored;
    require_intact(stored.sequence.checksum == stored.sequence.checksum_with(stored.states));
    fail_other_text(fmt::format("whose ids differ in document {}", document));
  }

  Stored take_sequence() {
    const auto sequence = take_value<SavedSequence>();
    return {sequence, take(sequence.rows, row_bytes())};
  }

  template <class T>
  T take_value() {
    T value;
    std::memcpy(&value, take(1, sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view take(std::uint64_t count, std::uint64_t size) {
    require_intact(count <= rest_.size() / size);
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // The file may be larger than memory.
  void release_passed() {
    constexpr std::size_t kStep = 16 << 20;
    const std::size_t passed = sequences_.size() - rest_.size();
    released_ = std::min(released_, passed);
    if (passed - released_ < kStep) return;
    file_.release(sequences_.substr(released_, passed - released_));
    released_ = passed;
  }

  std::size_t row_bytes() const { return header_.width * sizeof(float); }

  void require_intact(bool condition) const {
    if (!condition) fail("{}: the saved baseline is damaged; copy it again, or save it again", profile_.path);
  }

  [[noreturn]] void fail_other_text(std::string_view how) const {
    fail("{}: saved for other text, {}; give the same input and tokenizer, or save it again", profile_.path,
         how);
  }

  MappedFile file_;
  SavedHeader header_;
  Profile profile_;
  std::string_view sequences_;
  std::string_view rest_;
  std::size_t released_ = 0;  // bytes of `sequences_`
  Buffer<char> states_;
};

}  // namespace

std::uint64_t SavedHeader::checksum_with(std::string_view head, std::string_view hashes) const {
  const std::string_view members = as_bytes(std::span(this, 1)).substr(0, offsetof(SavedHeader, checksum));
  return stable_hash(hashes, stable_hash(head, stable_hash(members)));
}

bool is_saved_baseline(const std::string& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  const MappedFile file(path);
  if (file.bytes().starts_with(kSavedMagic)) return true;
  if (looks_like_gguf(file.bytes())) return false;
  fail("{}: neither a saved baseline nor a GGUF file; name a model's folder, or what {} wrote", path,
       setting("save_baseline"));
}

std::unique_ptr<Baseline> open_saved_baseline(const std::string& path) {
  return std::make_unique<SavedBaseline>(path);
}

BaselineWriter::BaselineWriter(OutputFile& file, const Profile& model, const RunOptions& options,
                               WindowRules rules)
    : file_(file) {
  // A head whose scales lie in other tensors is saved by its values.
  MatrixView head = model.head;
  Buffer<float> widened;
  if (head.scaling != nullptr) {
    widened.resize(head.rows * head.columns);
    widen(head, widened.data(), head.columns);
    head = MatrixView::of(widened.data(), head.rows, head.columns, head.columns);
  }
  SavedHeader header{.version = static_cast<std::uint64_t>(rules),
                     .options = options,
                     .head_rows = head.rows,
                     .width = head.columns,
                     .token_hashes = model.token_hashes.size(),
                     .bos = model.bos ? std::uint64_t{*model.bos} + 1 : 0,
                     .adds_bos = model.adds_bos ? 1U : 0U,
                     .softcap = model.softcap};
  kSavedMagic.copy(header.magic, sizeof header.magic);
  name_of(head.type).copy(header.head_type, sizeof header.head_type);
  const std::string_view weights(head.data, bytes_of(head.type, head.rows * head.columns));
  const std::string_view hashes = as_bytes(std::span(model.token_hashes));
  header.checksum = header.checksum_with(weights, hashes);
  for (const std::string_view bytes : {as_bytes(std::span(&header, 1)), weights, hashes}) file_.write(bytes);
}

void BaselineWriter::add(const Sequence& sequence) {
  waiting_.push_back({key_of(sequence), sequence.scored.size()});
}

void BaselineWriter::write(const MatrixView& states) {
  std::string bytes;
  Buffer<float> values;
  std::size_t first = 0;
  for (const auto [key, rows] : std::exchange(waiting_, {})) {
    values.resize(rows * states.columns);
    widen(states.row_range(std::exchange(first, first + rows), rows), values.data(), states.columns);
    const std::string_view own = as_bytes(std::span(values.data(), values.size()));
    SavedSequence sequence{key, rows};
    sequence.checksum = sequence.checksum_with(own);
    bytes.append(as_bytes(std::span(&sequence, 1))).append(own);
  }
  file_.write(bytes);
}

void BaselineWriter::finish() { file_.write(kSavedEnd); }

}  // namespace tessera::eval
