#include "eval/question_advice.h"

#include <algorithm>
#include <filesystem>
#include <string>

#include "base/error.h"

namespace tessera::eval {
namespace {

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char each : text) word += each == '\'' ? R"('\'')" : std::string(1, each);
  return word + "'";
}

// The arguments of jq that give a record the prompt of lm-evaluation-harness, or nothing. PIQA and ARC each
// have one form on the Hugging Face Hub, and another in their authors' archives.
std::string conversion_of(const Document& record) {
  const auto program = [](std::string_view question, std::string_view choices, std::string_view label) {
    return fmt::format(R"jq('{{context: "Question: \({})\nAnswer:", choices: {}, "label": {}}}')jq", question,
                       choices, label);
  };
  if (record.has("sol1") && record.has("label")) return program(".goal", "[.sol1, .sol2]", R"(.["label"])");
  if (record.has("sol1")) {
    const std::string labels = std::filesystem::path(record.file.path).replace_extension().native();
    return fmt::format(
        "-s --slurpfile labels {} {}", shell_word(labels + "-labels.lst"),
        program(".value.goal", "[.value.sol1, .value.sol2]", "$labels[.key]").insert(1, "to_entries[] | "));
  }
  if (!record.has("answerKey") || !record.has("question")) return "";
  if (record.has("choices"))
    return program(".question", ".choices.text",
                   R"((.answerKey as $key | .choices["label"] | index([$key])))");
  return program(".question.stem", "[.question.choices[].text]",
                 R"((.answerKey as $key | [.question.choices[]["label"]] | index([$key])))");
}

std::string as_json_lines(const std::string& path) {
  constexpr std::string_view kPandas =
      R"(python3 -c 'import pandas, sys; pandas.read_parquet(sys.argv[1]).to_json(sys.stdout, orient="records", lines=True)')";
  return fmt::format("{} {}", path.ends_with(".parquet") ? kPandas : "zcat -f", shell_word(path));
}

}  // namespace

void advise_on_questions(Document& record) {
  if (std::ranges::none_of(kQuestionFields, [&](std::string_view field) { return record.has(field); }))
    return;
  record.advice =
      R"(give multiple choice the fields "context", "choices" and "label", or a continuation "context" and "continuation")";
  if (record.has("context")) return;
  if (record.has("text") && record.has("choices")) {
    fail(
        R"({}: line {}: "text" may be a document or the question for "choices"; give {}, or rename it to "context")",
        record.file.name, record.line, setting("field", "text"));
  }
  if (const std::string conversion = conversion_of(record); !conversion.empty() && !record.has("text")) {
    fail(
        "{}: these questions need a prompt; evaluate the file that this writes: {} | jq -c {} > "
        "questions.jsonl",
        record.file.name, as_json_lines(record.file.path), conversion);
  }
}

}  // namespace tessera::eval
