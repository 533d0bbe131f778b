// Parquet and Arrow files, whose rows are records. The row group whose turn it is gets decoded as it is
// taken, so one of any size streams. Meanwhile other threads decode ahead in the groups that follow.
#include <condition_variable>
#include <deque>
#include <mutex>

#include "records/format_reader.h"
#include "tables/table.h"

namespace tessera {
namespace {

constexpr std::size_t kAheadBytesPerThread = 4 << 20;

// Where a file has the wanted fields.
struct Selection {
  std::uint32_t file;
  std::string listed_columns;
  std::vector<std::optional<std::size_t>> fields;  // for each name, among those that are read
  bool has_text = false;
};

struct RowGroup {
  std::shared_ptr<const Selection> selection;  // null in the mark that follows a file's last group
  std::unique_ptr<RowStream> stream;           // null once it has ended
  std::deque<std::unique_ptr<Rows>> decoded;
  std::exception_ptr failure;
  bool is_busy = false;
};

bool is_padded(std::string_view text, std::string_view block) {
  return !block.empty() && !text.empty() && std::cmp_greater_equal(block.end() - text.end(), kPadding);
}

class TableReader final : public FormatReader {
 public:
  explicit TableReader(const ReaderSetup& setup) : setup_(setup), slots_(setup.slots) {}

  Pipeline::Taken take(std::size_t slot, std::uint32_t& file) override {
    open_files_from(file);
    slots_[slot] = {};
    Pipeline::Taken taken = Pipeline::Taken::item;
    Lock lock(mutex_);
    while (true) {
      RowGroup& group = groups_.front();
      if (!group.decoded.empty()) {
        slots_[slot] = {group.selection, std::move(group.decoded.front())};
        group.decoded.pop_front();
        ahead_bytes_ -= slots_[slot].rows->memory_bytes;
        return taken;
      }
      if (group.is_busy) {
        decoded_.wait(lock);
      } else if (group.stream) {
        decode(group, lock);
        taken = Pipeline::Taken::slow_item;
      } else {
        if (group.failure) std::rethrow_exception(group.failure);
        const bool ends_file = !group.selection;
        groups_.pop_front();
        if (!ends_file) continue;
        ++file;
        return taken;
      }
    }
  }

  void load(std::size_t /*slot*/) override {
    Lock lock(mutex_);
    if (ahead_bytes_ >= kAheadBytesPerThread * (setup_.workers - 1)) return;
    for (std::size_t i = 1; i < std::min(groups_.size(), groups_ahead()); ++i) {
      if (!groups_[i].is_busy && groups_[i].stream) return decode(groups_[i], lock);
    }
  }

  void parse(std::size_t slot, std::size_t /*worker*/, BatchBuilder& out) override {
    const auto& [selection, rows] = slots_[slot];
    std::vector<JsonValue> values(out.names().size());
    for (std::size_t row = 0; rows && row < rows->size; ++row) {
      out.place = {selection->file, rows->first + row};
      try {
        add_row(*selection, *rows, row, values, out);
      } catch (const BadRecord& error) {
        out.reject(error);
      }
    }
    out.place.line = 0;  // rows have their own numbers, so the next batch has none to add
    if (rows && setup_.corpus.files()[selection->file].size)
      setup_.watchers.progress->advance(rows->stored_bytes);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Slot {
    std::shared_ptr<const Selection> selection;
    std::unique_ptr<Rows> rows;
  };

  std::size_t groups_ahead() const { return 2 * setup_.workers; }

  static void add_row(const Selection& selection, const Rows& rows, std::size_t row,
                      std::span<JsonValue> values, BatchBuilder& out) {
    for (std::size_t i = selection.has_text ? 1 : 0; i < values.size(); ++i) {
      if (const std::optional<std::size_t> field = selection.fields[i]) {
        const std::optional<std::string> json = rows.json(*field, row);
        if (!json)
          reject_record(
              fmt::format("\"{}\" holds over the limit of {} values", out.names()[i], Rows::kMaxValues));
        values[i] = JsonValue::of(out.copy(*json));
      } else {
        values[i] = {JsonValue::Type::absent,
                     i == 0 || !out.needs_text() ? out.copy(selection.listed_columns) : PaddedText()};
      }
    }
    const std::optional<std::string_view> text = selection.has_text ? rows.text(0, row) : std::nullopt;
    if (text.value_or("").size() > kMaxWholeBytes)
      reject_record(fmt::format("a record is over the limit of {} MiB", kMaxWholeBytes >> 20), "split it");
    if (selection.has_text) values[0] = {text ? JsonValue::Type::string : JsonValue::Type::null};
    if (out.needs_text()) values[0].require(JsonValue::Type::string, out.names()[0]);
    const PaddedText padded = text && is_padded(*text, rows.text_block(0)) ? PaddedText::assume(*text)
                                                                           : out.copy(text.value_or(""));
    out.add(is_utf8(padded) ? padded : out.repair(padded, fmt::format("row {}", out.place.line + 1)), values);
  }

  void decode(RowGroup& group, Lock& lock) {
    group.is_busy = true;
    lock.unlock();
    std::unique_ptr<Rows> rows;
    try {
      rows = group.stream->next();
    } catch (...) {
      group.failure = std::current_exception();
    }
    if (!rows) group.stream.reset();
    lock.lock();
    group.is_busy = false;
    decoded_.notify_all();
    if (!rows) return;
    ahead_bytes_ += rows->memory_bytes;
    group.decoded.push_back(std::move(rows));
  }

  // Only take() changes the list of groups, so it may look at its size without the lock.
  void open_files_from(std::uint32_t file) {
    const std::vector<CorpusFile>& files = setup_.corpus.files();
    if (groups_.empty()) open(last_opened_ = file);
    while (groups_.size() < groups_ahead() && last_opened_ + 1 < files.size() &&
           files[last_opened_ + 1].layout == Layout::table) {
      open(++last_opened_);
    }
  }

  void open(std::uint32_t index) {
    const CorpusFile& file = setup_.corpus.files()[index];
    const auto selection = std::make_shared<Selection>(Selection{index});
    std::vector<std::unique_ptr<RowStream>> streams;
    std::exception_ptr failure;
    try {
      const std::unique_ptr<ByteStream> pipe = std::move(setup_.pipe);
      const std::unique_ptr<Table> table = pipe ? open_table(*pipe) : open_table(file.path);
      streams = table->read(select(*table, file.name, *selection), file.begin, file.end.value_or(UINT64_MAX));
    } catch (const Error&) {
      failure = std::current_exception();
    }
    const Lock lock(mutex_);
    for (std::unique_ptr<RowStream>& stream : streams) groups_.push_back({selection, std::move(stream)});
    groups_.push_back({.failure = failure});
  }

  // Returns the columns to read.
  std::vector<std::string> select(const Table& table, const std::string& name, Selection& selection) const {
    const InputOptions& options = setup_.corpus.options();
    if (options.lines || options.separator || options.csv) {
      fail_usage("{}: a row of Parquet or Arrow is a document; drop {}, or choose other files with {}", name,
                 setting(options.lines ? "lines"
                         : options.csv ? "csv"
                                       : "separator"),
                 setting("glob"));
    }
    const Column* text = table.find(setup_.names[0]);
    selection.has_text = text != nullptr && text->kind == Column::Kind::text;
    selection.listed_columns = table.listed_columns;
    if (text != nullptr && !selection.has_text && (setup_.request.needs_text || options.field)) {
      fail("{}: the column \"{}\" holds {}, not text (the table has {}); name the text's column with {}",
           name, text->name, text->type, table.listed_columns, setting("field"));
    }
    std::vector<std::string> columns;
    for (std::size_t i = 0; i < setup_.names.size(); ++i) {
      const bool is_there = i == 0 ? selection.has_text : table.find(setup_.names[i]) != nullptr;
      if (!is_there) setup_.check_missing_column(i, name, table.listed_columns);
      selection.fields.push_back(is_there ? std::optional(columns.size()) : std::nullopt);
      if (is_there) columns.push_back(setup_.names[i]);
    }
    return columns;
  }

  ReaderSetup setup_;
  std::vector<Slot> slots_;
  std::uint32_t last_opened_ = 0;

  std::mutex mutex_;
  std::condition_variable decoded_;
  std::deque<RowGroup> groups_;
  std::size_t ahead_bytes_ = 0;
};

std::unique_ptr<FormatReader> make_table_reader(const ReaderSetup& setup) {
  return std::make_unique<TableReader>(setup);
}

}  // namespace

// A table gives each row to one range of its bytes, wherever the ranges meet.
const InputFormat kTableFormat{make_table_reader,
                               [](const Corpus&, const CorpusFile&, std::uint64_t wanted) { return wanted; },
                               [](const CorpusFile&) { return std::uint64_t{0}; }};

}  // namespace tessera
