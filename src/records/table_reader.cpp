// Parquet and Arrow files, whose rows are records. A row group is decoded in batches, so one of any size
// streams. Threads decode ahead, each in the first group that no other is busy with.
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
  struct Field {
    std::size_t index;  // among those that are read
    Column column;
    TableRows::JsonForm form;
  };

  std::uint32_t file;
  std::string listed_columns;
  std::vector<std::optional<Field>> fields;  // for each name
};

bool holds_text(const Column& column) {
  return column.kind == Column::Kind::text || column.kind == Column::Kind::bytes;
}

struct RowGroup {
  std::shared_ptr<const Selection> selection;  // null in the mark that follows a file's last group
  std::unique_ptr<RowStream> stream;           // null once it has ended
  std::deque<std::unique_ptr<TableRows>> decoded;
  std::exception_ptr failure;
  bool is_busy = false;
};

bool is_padded(std::string_view text, std::string_view block) {
  return !block.empty() && !text.empty() && std::cmp_greater_equal(block.end() - text.end(), kPadding);
}

// Makes records of rows, on one thread.
class alignas(128) RowParser {
 public:
  void add_row(const Selection& selection, const TableRows& rows, std::size_t row, BatchBuilder& out) {
    values_.assign(selection.fields.size(), {JsonValue::Type::absent, selection.listed_columns});
    PaddedText text;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const std::optional<Selection::Field>& field = selection.fields[i];
      if (!field) continue;
      if (i == 0 && holds_text(field->column)) {
        const std::optional<std::string_view> stored = rows.text(0, row);
        values_[0] = {stored ? JsonValue::Type::string : JsonValue::Type::null};
        text = text_of(stored.value_or(""), rows, field->column, out);
        continue;
      }
      const JsonValue& value = values_[i] = value_of(*field, rows, row, out);
      if (i == 0 && value.type == JsonValue::Type::string)
        text = out.keep(value.unescape(out.room(value.token.size())));
    }
    out.add_record(text, values_);
  }

 private:
  static PaddedText text_of(std::string_view stored, const TableRows& rows, const Column& column,
                            BatchBuilder& out) {
    if (stored.size() > kMaxWholeBytes)
      reject_record(fmt::format("a record is over the limit of {} MiB", kMaxWholeBytes >> 20), "split it");
    const PaddedText text =
        is_padded(stored, rows.text_block(0)) ? PaddedText::assume(stored) : out.copy(stored);
    if (is_utf8(text)) return text;
    if (column.kind == Column::Kind::bytes && out.options().invalid_utf8 != InvalidUtf8::replace)
      reject_invalid_utf8(column.name);
    return out.repair(text, fmt::format("row {}", out.place.line + 1));
  }

  JsonValue value_of(const Selection::Field& field, const TableRows& rows, std::size_t row,
                     BatchBuilder& out) {
    // Stored JSON is checked as any other, for which it must stand in a record.
    const bool is_checked = field.column.holds_json && field.form == TableRows::JsonForm::read;
    json_.clear();
    if (is_checked) json_.append(std::string_view(R"({"":)"));
    const TableRows::JsonResult result = rows.append_json(field.index, row, field.form, json_);
    if (result == TableRows::JsonResult::too_large)
      reject_record(
          fmt::format("\"{}\" holds over the limit of {} values", field.column.name, TableRows::kMaxValues));
    if (result == TableRows::JsonResult::not_utf8)
      reject_record(fmt::format("\"{}\" holds bytes that are not UTF-8", field.column.name));
    if (!is_checked) return JsonValue::of(out.copy(PaddedText(json_)));
    json_.push_back('}');
    const std::string unnamed[] = {""};
    return parser_.find(out.copy(PaddedText(json_)), unnamed).front();
  }

  std::vector<JsonValue> values_;
  Buffer<char> json_;
  JsonRecordParser parser_;
};

class TableReader final : public FormatReader {
 public:
  explicit TableReader(const ReaderSetup& setup)
      : setup_(setup), slots_(setup.slots), parsers_(setup.workers) {}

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

  void parse(std::size_t slot, std::size_t worker, BatchBuilder& out) override {
    decode_ahead();
    const auto& [selection, rows] = slots_[slot];
    for (std::size_t row = 0; rows && row < rows->size; ++row) {
      out.place = {selection->file, rows->first + row};
      try {
        parsers_[worker].add_row(*selection, *rows, row, out);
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
    std::unique_ptr<TableRows> rows;
  };

  std::size_t groups_ahead() const { return 2 * setup_.workers; }

  // A page can take as long as many batches. In load() it would hold up every later batch, and here it holds
  // up only their writing. Two batches are decoded for each that is used, so that the store fills.
  void decode_ahead() {
    Lock lock(mutex_);
    for (int i = 0; i < 2 && ahead_bytes_ < kAheadBytesPerThread * (setup_.workers - 1); ++i) {
      const auto end =
          groups_.begin() + static_cast<std::ptrdiff_t>(std::min(groups_.size(), groups_ahead()));
      const auto group =
          std::find_if(groups_.begin(), end, [](const RowGroup& one) { return !one.is_busy && one.stream; });
      if (group == end) return;
      decode(*group, lock);
    }
  }

  void decode(RowGroup& group, Lock& lock) {
    group.is_busy = true;
    lock.unlock();
    std::unique_ptr<TableRows> rows;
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

  void check_text_column(const Column& column, const Table& table, const std::string& name) const {
    const bool is_named = setup_.corpus.options().field.has_value();
    if (holds_text(column) || column.type == "json" || (!is_named && !setup_.request.needs_text)) return;
    if (is_named && setup_.request.conversations != nullptr && column.type.find("list") != name.npos &&
        column.kind == Column::Kind::nested)
      return;
    fail("{}: the column \"{}\" holds {}, not text (the table has {}); name the text's column with {}", name,
         column.name, column.type, table.listed_columns, setting("field"));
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
    selection.listed_columns = table.listed_columns;
    // A column of only nulls has no type, and is as good as absent.
    const Column* text = table.find(setup_.names[0]);
    const auto has_column = [&](std::size_t i) { return table.find(setup_.record_names[i]) != nullptr; };
    const bool is_list = options.field && text != nullptr && text->kind == Column::Kind::nested;
    const bool has_text = !options.field && text != nullptr && text->type != "null";
    const bool has_conversations = is_list || (!has_text && setup_.has_conversation_columns(has_column));
    if (text != nullptr) check_text_column(*text, table, name);
    const std::span<const std::string> names = has_conversations ? setup_.record_names : setup_.names;
    std::vector<std::string> columns;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const Column* column = table.find(names[i]);
      selection.fields.emplace_back();
      if (column == nullptr) {
        if (i < setup_.names.size() && (i != 0 || !has_conversations))
          setup_.check_missing_column(i, name, table.listed_columns);
        continue;
      }
      const bool is_kept = i >= setup_.needed_names().size() && i < setup_.names.size();
      selection.fields[i] = {columns.size(), *column,
                             is_kept ? TableRows::JsonForm::kept : TableRows::JsonForm::read};
      columns.push_back(column->name);
    }
    return columns;
  }

  const ReaderSetup& setup_;
  std::vector<Slot> slots_;
  std::vector<RowParser> parsers_;
  std::uint32_t last_opened_ = 0;

  std::mutex mutex_;
  std::condition_variable decoded_;
  std::deque<RowGroup> groups_;
  std::size_t ahead_bytes_ = 0;
};

}  // namespace

// A table gives each row to one range of its bytes, wherever the ranges meet.
const InputFormat kTableFormat{make_reader<TableReader>,
                               [](const Corpus&, const CorpusFile&, std::uint64_t wanted) { return wanted; },
                               [](const CorpusFile&) { return std::uint64_t{0}; }};

}  // namespace tessera
