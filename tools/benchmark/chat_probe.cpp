// Renders chat templates with no tokenizer, for tools/check/chat_templates.py and for profiling.
//
//   chat_probe                     answers each line of standard input, a request in JSON, with a line
//   chat_probe TEMPLATE RECORDS    the speed of rendering and labelling these JSON lines on one thread
//
// A request has "template", a path, and either "variables", for the Jinja engine alone, or "records", with
// "special_tokens". Variables, and the fields of records, are strings of JSON.
#include <fmt/core.h>

#include <ctime>
#include <deque>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "base/json.h"
#include "chat/chat.h"
#include "chat/json_values.h"
#include "jinja/template.h"

namespace tessera {
namespace {

template <class Work>
Json result_of(Work work) {
  try {
    return work();
  } catch (const chat::UnusableTemplate& error) {
    return {{"unusable", error.what()}};
  } catch (const Error& error) {
    return {{"error", error.what()}};
  }
}

Json render_each(const Json& request) {
  const jinja::Template compiled(MappedFile(request.at("template").get<std::string>()).bytes());
  Json results = Json::array();
  chat::JsonReader reader;
  jinja::Context context;
  const std::time_t start_of_1970 = 0;
  gmtime_r(&start_of_1970, &context.now);
  for (const Json& variables : request.at("variables")) {
    results.push_back(result_of([&] {
      context.reset({});
      compiled.render(context, reader.read(variables.get<std::string>(), context.arena).value().entries());
      return Json{{"text", std::string(context.text())}};
    }));
  }
  return results;
}

Json list_of(std::span<const chat::Range> ranges) {
  Json list = Json::array();
  for (const chat::Range range : ranges) list.push_back({range.begin, range.end});
  return list;
}

Json label_each(const Json& request) {
  const chat::Format format({.chat_template = request.at("template")},
                            {.bos_token = request.at("bos_token"),
                             .eos_token = request.at("eos_token"),
                             .special_tokens = request.at("special_tokens")});
  chat::Renderer renderer(format);
  Json results = Json::array();
  for (const Json& fields : request.at("records")) {
    chat::Record record;
    for (std::size_t i = 0; i < record.json.size(); ++i) {
      const Json& value = field(fields, chat::Record::kNames[i]);
      if (value.is_string()) record.json[i] = value.get_ref<const std::string&>();
    }
    results.push_back(result_of([&] {
      const chat::Rendered rendered = renderer.render(record);
      return Json{{"text", std::string(rendered.text)},
                  {"trained", list_of(rendered.trained)},
                  {"from_record", list_of(rendered.from_record)}};
    }));
  }
  return results;
}

void measure(const char* chat_template, const char* path) {
  std::deque<std::string> texts;
  std::vector<chat::Record> records;
  std::size_t bytes = 0;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line); bytes += line.size() + 1) {
    const auto fields = nlohmann::ordered_json::parse(line);
    chat::Record& record = records.emplace_back();
    for (std::size_t i = 0; i < record.json.size(); ++i) {
      const auto found = fields.find(chat::Record::kNames[i]);
      if (found != fields.end()) record.json[i] = texts.emplace_back(found->dump());
    }
  }
  const chat::Format format({.chat_template = chat_template}, {.eos_token = "<|im_end|>"});
  chat::Renderer renderer(format);
  constexpr int kPasses = 20;
  const std::clock_t start = std::clock();
  for (int pass = 0; pass < kPasses; ++pass) {
    for (const chat::Record& record : records) renderer.render(record);
  }
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kPasses;
  fmt::print("{:.0f} MB/s, {:.2f} microseconds a record\n", static_cast<double>(bytes) / seconds / 1e6,
             seconds * 1e6 / static_cast<double>(records.size()));
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) {
  using namespace tessera;
  if (argc == 3) {
    measure(argv[1], argv[2]);
    return 0;
  }
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = parse_json(line);
    std::cout << result_of([&] {
      return request.contains("records") ? label_each(request) : render_each(request);
    }) << std::endl;
  }
}
