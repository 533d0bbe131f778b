#include "records/document_source.h"

namespace tessera {

using Next = Pipeline::Next;

DocumentSource::DocumentSource(const Corpus& corpus, DocumentRequest request, const Context& context)
    : corpus_(corpus),
      request_(std::move(request)),
      context_(context),
      names_(request_.fields),
      pipeline_(context.pool, pipeline_slots(context.pool)) {
  names_.insert(names_.begin(), corpus.options().field.value_or("text"));
  while (slots_.size() < pipeline_slots(context.pool)) slots_.push_back({{corpus, request_, names_}});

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
    try {
      slots_[slot].reader->parse(slot, worker, builder);
    } catch (const Error&) {
      builder.failure = std::current_exception();
    }
    return Next::go_on;
  });
}

Document DocumentSource::document(std::size_t slot, std::size_t index) const {
  return {batch(slot), index, corpus_.files()[batch(slot).places[index].file], names_};
}

Pipeline::Taken DocumentSource::take(std::size_t slot) {
  const std::vector<CorpusFile>& files = corpus_.files();
  if (next_file_ == files.size()) return Pipeline::Taken::nothing;
  const InputFormat& format = format_of(files[next_file_]);
  std::unique_ptr<FormatReader>& reader = readers_[&format];
  if (!reader) {
    reader = format.make_reader({corpus_,
                                 request_,
                                 {&context_.progress, &pipeline_.cancelled()},
                                 slots_.size(),
                                 context_.pool.size()});
  }
  slots_[slot].reader = reader.get();
  const Pipeline::Taken taken = reader->take(slot, next_file_);
  return next_file_ == files.size() ? Pipeline::Taken::last_item : taken;
}

void DocumentSource::run(const std::function<bool(std::size_t slot)>& deliver) {
  pipeline_.add_ordered([&](std::size_t slot, std::size_t) {
    const BatchBuilder& builder = slots_[slot].builder;
    reported_ = 0;
    if (!deliver(slot)) return Next::stop;
    report_problems(builder, SIZE_MAX);
    if (builder.failure) std::rethrow_exception(builder.failure);
    const auto [file, line] = builder.place;
    delivered_ = {file, file == delivered_.file ? delivered_.line + line : line};
    return Next::go_on;
  });
  for (const std::string& warning : corpus_.warnings()) context_.log.warn("{}", warning);
  context_.progress.start(corpus_.stored_bytes(), "B");
  pipeline_.run([this](std::size_t slot) { return take(slot); });
  context_.progress.finish();
  if (skipped_ == 0) return;
  context_.log.warn("skipped {} bad record{}; the first is {}", skipped_, skipped_ == 1 ? "" : "s",
                    first_skipped_);
}

void DocumentSource::for_each(const std::function<void(const Document&)>& visit) {
  run([&](std::size_t slot) {
    for (std::size_t i = 0; i < batch(slot).texts.size(); ++i) {
      report_problems(slots_[slot].builder, i);
      try {
        visit(document(slot, i));
      } catch (const BadRecord& error) {
        report_bad_record(batch(slot).places[i], error.what());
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
    if (problem.is_bad_record) {
      report_bad_record(problem.place, problem.message);
    } else if (std::exchange(warned_file_, problem.place.file) != problem.place.file) {
      context_.log.warn("{}", problem.message);
    }
  }
}

void DocumentSource::report_bad_record(DocumentBatch::Place place, std::string_view message) {
  if (skipped_++ != 0) return;
  const std::string where = fmt::format("{}: line {}", corpus_.files()[place.file].name, line_of(place));
  if (corpus_.options().bad_records == BadRecords::error) fail("{}: {}", where, message);
  first_skipped_ = fmt::format("{}: {}", where, message.substr(0, message.rfind("; ")));
}

}  // namespace tessera
