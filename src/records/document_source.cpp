#include "records/document_source.h"

#include "streams/unpack.h"
#include "tables/table.h"

namespace tessera {

using Next = Pipeline::Next;

DocumentSource::DocumentSource(const Corpus& corpus, DocumentRequest request, const Context& context)
    : corpus_(corpus),
      context_(context),
      renderers_(context.pool.size()),
      pipeline_(context.pool, pipeline_slots(context.pool)),
      setup_{corpus,
             std::move(request),
             {corpus.options().field.value_or("text")},
             {},
             pipe_,
             {&context.progress, &pipeline_.cancelled()},
             pipeline_slots(context.pool),
             context.pool.size()} {
  std::vector<std::string>& names = setup_.names;
  names.insert(names.end(), setup_.request.fields.begin(), setup_.request.fields.end());
  names.insert(names.end(), corpus.options().keep.begin(), corpus.options().keep.end());
  setup_.record_names = names;
  if (setup_.request.conversations != nullptr)
    setup_.record_names.insert(setup_.record_names.end(), chat::Record::kNames.begin(),
                               chat::Record::kNames.end());
  while (slots_.size() < setup_.slots) slots_.push_back({BatchBuilder(setup_)});

  pipeline_.add_parallel([this](std::size_t slot, std::size_t) {
    slots_[slot].reader->load(slot);
    return Next::go_on;
  });
  pipeline_.add_ordered([this](std::size_t slot, std::size_t) {
    return slots_[slot].reader->join(slot) ? Next::go_on : Next::drop;
  });
  pipeline_.add_parallel([this](std::size_t slot, std::size_t worker) {
    BatchBuilder& builder = slots_[slot].builder;
    builder.clear();
    builder.renderer = &renderers_[worker];
    try {
      slots_[slot].reader->parse(slot, worker, builder);
    } catch (const Error&) {
      builder.failure = std::current_exception();
    }
    return Next::go_on;
  });
}

const InputFormat& DocumentSource::open_next_file() {
  const CorpusFile& file = corpus_.files()[next_file_];
  if (file.size || corpus_.options().binary) return format_of(file);
  pipe_ = unpacked(std::make_unique<FileStream>(std::make_shared<InputFile>(file.path), setup_.watchers));
  return starts_table(*pipe_) ? kTableFormat : kTextFormat;
}

Pipeline::Taken DocumentSource::take(std::size_t slot) {
  if (next_file_ == corpus_.files().size()) return Pipeline::Taken::nothing;
  if (reader_ == nullptr) {
    const InputFormat& format = open_next_file();
    std::unique_ptr<FormatReader>& reader = readers_[&format];
    if (!reader) reader = format.make_reader(setup_);
    reader_ = reader.get();
  }
  slots_[slot].reader = reader_;
  const std::uint32_t file = next_file_;
  const Pipeline::Taken taken = reader_->take(slot, next_file_);
  if (next_file_ != file) reader_ = nullptr;
  return next_file_ == corpus_.files().size() ? Pipeline::Taken::last_item : taken;
}

void DocumentSource::run(const std::function<bool(std::size_t slot)>& deliver) {
  bool is_stopped = false;
  pipeline_.add_ordered([&](std::size_t slot, std::size_t) {
    const BatchBuilder& builder = slots_[slot].builder;
    const std::uint64_t skipped_before = skipped_;
    reported_ = 0;
    is_stopped = !deliver(slot);
    if (!has_good_record_) {
      // The receiver may have rejected some too, beside those that are among the problems.
      const std::span<const BatchBuilder::Problem> told = std::span(builder.problems).first(reported_);
      const std::uint64_t rejected =
          skipped_ - skipped_before - std::ranges::count(told, "", &BatchBuilder::Problem::warning_kind);
      has_good_record_ = std::cmp_greater(
          std::ranges::count(builder.batch.places, true, &DocumentBatch::Place::is_record), rejected);
    }
    if (is_stopped) return Next::stop;
    report_problems(builder, SIZE_MAX);
    if (builder.failure) std::rethrow_exception(builder.failure);
    const DocumentBatch::Place end = builder.place;
    delivered_ = {end.file, end.file == delivered_.file ? delivered_.line + end.line : end.line};
    return Next::go_on;
  });
  for (const std::string& path : corpus_.left_out()) context_.log.debug("left out {}", path);
  for (const std::string& warning : corpus_.warnings()) context_.log.warn("{}", warning);
  context_.progress.start(corpus_.stored_bytes(), "B");
  pipeline_.run([this](std::size_t slot) { return take(slot); });
  context_.progress.finish();
  if (skipped_ != 0 && !has_good_record_ && !is_stopped && !another_shard_has_good_record())
    fail("every record is bad; the first is {}", first_bad_);
  finish();
}

// A small shard may have only bad records where the run as a whole does not.
bool DocumentSource::another_shard_has_good_record() const {
  InputOptions options = corpus_.options();
  if (std::exchange(options.shard, {}).count == 1) return false;
  const Corpus whole(options);
  Progress silent;
  DocumentSource source(whole, setup_.request, {context_.pool, silent, Log::silent()});
  source.run([&](std::size_t) { return !source.has_good_record_; });
  return source.has_good_record_;
}

void DocumentSource::finish() {
  if (skipped_ != 0) {
    context_.log.warn("skipped {} bad record{}; the first is {}", skipped_, skipped_ == 1 ? "" : "s",
                      first_bad_.substr(0, first_bad_.rfind("; ")));
  }
  const std::vector<std::string>& keep = corpus_.options().keep;
  for (std::size_t i = 0; i < keep.size() && !corpus_.files().empty(); ++i) {
    const auto has_seen = [&](const Slot& slot) {
      return i < slot.builder.has_seen_kept.size() && slot.builder.has_seen_kept[i];
    };
    if (std::ranges::none_of(slots_, has_seen))
      context_.log.warn("no record has the field \"{}\", so it is null throughout; check its name", keep[i]);
  }
}

void DocumentSource::for_each(const std::function<void(const Document&)>& visit) {
  run([&](std::size_t slot) {
    for (std::size_t i = 0; i < batch(slot).texts.size(); ++i) {
      const DocumentBatch::Place place = batch(slot).places[i];
      report_problems(slots_[slot].builder, i);
      try {
        visit({batch(slot), i, corpus_.files()[place.file], line_of(place), setup_.names});
      } catch (const BadRecord& error) {
        report_bad_record(place, error.what());
      }
    }
    return true;
  });
}

// A shard reads what lies before its own part only when it has to name a line.
std::uint64_t DocumentSource::line_of(DocumentBatch::Place place) {
  const CorpusFile& first = corpus_.files().front();
  if (!lines_before_shard_) lines_before_shard_ = first.begin == 0 ? 0 : format_of(first).lines_before(first);
  return (place.file == 0 ? *lines_before_shard_ : 0) +
         (place.file == delivered_.file ? delivered_.line : 0) + place.line + 1;
}

void DocumentSource::report_problems(const BatchBuilder& builder, std::size_t up_to) {
  for (; reported_ < builder.problems.size() && builder.problems[reported_].before <= up_to; ++reported_) {
    const BatchBuilder::Problem& problem = builder.problems[reported_];
    if (problem.is_fatal) fail("{}", located(problem.place, problem.message));
    if (problem.warning_kind.empty()) {
      report_bad_record(problem.place, problem.message);
    } else if (warned_of_.insert(problem.warning_kind).second) {
      context_.log.warn("{}", problem.message);
    }
  }
}

std::string DocumentSource::located(DocumentBatch::Place place, std::string_view message) {
  const CorpusFile& file = corpus_.files()[place.file];
  return fmt::format("{}: {} {}: {}", file.name, file.layout == Layout::table ? "row" : "line",
                     line_of(place), message);
}

void DocumentSource::report_bad_record(DocumentBatch::Place place, std::string_view message) {
  if (skipped_++ != 0) return;
  const CorpusFile& file = corpus_.files()[place.file];
  if (file.layout == Layout::memory) fail("{}[{}]: {}", file.name, line_of(place) - 1, message);
  first_bad_ = located(place, message);
  if (file.may_be_odd && corpus_.options().bad_records == BadRecords::error)
    fail("{}; or leave the file out with {}, or read all files as text with {}", first_bad_, setting("glob"),
         setting("binary"));
  if (corpus_.options().bad_records != BadRecords::error) return;
  // Skipping the records of a token file would leave none.
  if (message.find(setting("ids")) != std::string_view::npos) fail("{}", first_bad_);
  fail("{}, or use {}", first_bad_, setting("bad_records", "skip"));
}

}  // namespace tessera
