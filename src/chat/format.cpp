#include "chat/format.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <ctime>

#include "base/parse_number.h"
#include "base/utf8.h"
#include "hub/hub_cache.h"

namespace tessera::chat {

using jinja::Value;

namespace {

bool is_built_in(const std::string& tokenizer) { return tokenizer.empty() || tokenizer == "gpt2"; }

// The start of today, so that the shards of a run agree, or the time that reproducible builds agree on.
std::tm time_for_templates() {
  std::tm time{};
  if (const char* const epoch = std::getenv("SOURCE_DATE_EPOCH"); epoch != nullptr && *epoch != '\0') {
    const auto seconds = parse_number<std::time_t>(epoch);
    if (!seconds || gmtime_r(&*seconds, &time) == nullptr)
      fail("SOURCE_DATE_EPOCH is \"{}\"; set it to a number of seconds since 1970", epoch);
    return time;
  }
  const std::time_t now = std::time(nullptr);
  localtime_r(&now, &time);
  time.tm_hour = time.tm_min = time.tm_sec = 0;
  return time;
}

}  // namespace

Format::Impl::Impl(const Options& options, TokenizerInfo tokenizer)
    : options_(options), tokenizer_(std::move(tokenizer)) {
  read_arguments();
  if (options.chat_template.empty()) return;
  read_files();
  template_for(!files_.templates.contains("default"));
}

void Format::Impl::read_arguments() {
  if (options_.template_args.empty()) return;
  JsonReader json;
  for (const std::string_view argument : options_.template_args) {
    const std::string_view name = argument.substr(0, argument.find('='));
    const auto is_in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (name.empty() || name == argument || !std::ranges::all_of(name, is_in_name) ||
        utf8::find_invalid(argument) != argument.npos)
      fail_usage("{} is not NAME=VALUE; give one such as enable_thinking=false",
                 setting("template_arg", argument));
    if (!is_free_variable(name)) fail_usage("{} cannot set {}; leave it out", setting("template_arg"), name);
    const std::string_view text = argument.substr(name.size() + 1);
    // As a string it would be true.
    if (text == "False" || text == "True" || text == "None") {
      fail_usage("{} is Python, not JSON; write {}, or \"{}\" in quotes for the string",
                 setting("template_arg", argument),
                 text == "None"   ? "null"
                 : text == "True" ? "true"
                                  : "false",
                 text);
    }
    arguments_.push_back({Value::string(name), json.read(text, arena_).value_or(Value::string(text))});
  }
}

void Format::Impl::read_files() {
  try {
    files_ = is_built_in(tokenizer_.name) ? TemplateFiles()
                                          : read_tokenizer_templates(resolve_model_path(tokenizer_.name));
    // The tokens stay the tokenizer's own, as when transformers is given another template.
    if (!options_.chat_template.empty())
      files_.templates = read_named_templates(resolve_model_path(options_.chat_template)).templates;
    files_.tokens.try_emplace("bos_token", tokenizer_.bos_token);
    files_.tokens.try_emplace("eos_token", tokenizer_.eos_token);
    std::vector<jinja::Entry> variables;
    for (const auto& [name, text] : files_.tokens) {
      if (!text.empty() && utf8::find_invalid(text) == text.npos)
        variables.push_back({Value::string(name), Value::string(text)});
    }
    variables.insert(variables.end(), arguments_.begin(), arguments_.end());
    setup_ = {std::move(variables), now(),
              SpecialTokens(tokenizer_.special_tokens, files_.tokens["eos_token"])};
  } catch (const Error& error) {
    throw UnusableTemplate(error.what());
  }
}

TemplateSource Format::Impl::choose(bool has_tools) const {
  has_tools |=
      std::ranges::any_of(arguments_, [](const jinja::Entry& each) { return each.key.text() == "tools"; });
  auto found = files_.templates.find(has_tools ? "tool_use" : "default");
  if (found == files_.templates.end()) found = files_.templates.find("default");
  if (found != files_.templates.end() && !found->second.text.empty()) return found->second;
  const std::string& name = options_.chat_template.empty() ? tokenizer_.name : options_.chat_template;
  throw UnusableTemplate(escaped(fmt::format(
      "{}: has no {}chat template, which a conversation needs; give a Jinja file or a model with {}",
      is_built_in(name) ? "the built-in GPT-2 tokenizer" : name,
      files_.templates.size() > 1 ? "default " : "", setting("chat_template"))));
}

const ChatTemplate& Format::Impl::template_for(bool has_tools) {
  const std::scoped_lock lock(mutex_);
  if (!setup_) read_files();
  const TemplateSource source = choose(has_tools);
  return compiled_.try_emplace(source.place, source, *setup_).first->second;
}

std::string Format::Impl::source() {
  const std::scoped_lock lock(mutex_);
  if (!setup_) read_files();
  return choose(false).text;
}

bool Format::Impl::uses_date() {
  const std::scoped_lock lock(mutex_);
  try {
    if (!setup_) read_files();
  } catch (const UnusableTemplate&) {
    return false;  // the first conversation will report it, if there is one
  }
  return std::ranges::any_of(files_.templates, [](const auto& each) {
    return each.second.text.find("strftime_now") != std::string::npos;
  });
}

std::tm Format::Impl::now() {
  std::call_once(clock_read_, [&] { now_ = time_for_templates(); });
  return now_;
}

Format::Format(const Options& options, TokenizerInfo tokenizer)
    : impl_(std::make_unique<Impl>(options, std::move(tokenizer))) {}

Format::~Format() = default;

std::vector<std::string> Format::files(const Options& options, const std::string& tokenizer_name) {
  const std::string& name = options.chat_template.empty() ? tokenizer_name : options.chat_template;
  try {
    return is_built_in(name) ? std::vector<std::string>() : template_files_of(resolve_model_path(name));
  } catch (const Error&) {
    return {};  // the constructor, or the tokenizer's loader, says what is wrong with the name
  }
}

std::string Format::source() const { return impl_->source(); }

std::string Format::date() const {
  const std::tm time = impl_->now();
  std::string day = fmt::format("{}-{:02}-{:02}", 1900 + time.tm_year, 1 + time.tm_mon, time.tm_mday);
  if (time.tm_hour + time.tm_min + time.tm_sec == 0) return day;
  return fmt::format("{} {:02}:{:02}:{:02}", day, time.tm_hour, time.tm_min, time.tm_sec);
}

bool Format::uses_date() const { return impl_->uses_date(); }

bool Format::has_used_date() const { return impl_->has_used_date(); }

}  // namespace tessera::chat
