#include "token_files/text_or_ids.h"

#include <utility>

#include "base/error.h"

namespace tessera {

void TextOrIdsOptions::check(std::string_view format_setting) const {
  if (!ids && (format || dtype))
    fail_usage("{} is for token files; add {}", setting(format ? format_setting : "dtype"), setting("ids"));
  const std::pair<bool, const char*> for_text[] = {{text.has_value(), "text"},
                                                   {separator.has_value(), "separator"},
                                                   {field.has_value(), "field"},
                                                   {csv, "csv"},
                                                   {strip, "strip"},
                                                   {!keep.empty(), "keep"},
                                                   {!chat.chat_template.empty(), "chat_template"},
                                                   {!chat.template_args.empty(), "template_arg"}};
  if (ids && chat.train_on == TrainOn::last)
    fail_usage("a token file does not say where turns lie; give {} to encode", setting("train_on", "last"));
  for (const auto& [is_given, name] : for_text) {
    if (ids && is_given)
      fail_usage("{} is for text, and {} reads token files; drop one", setting(name), setting("ids"));
  }
}

}  // namespace tessera
