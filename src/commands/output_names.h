// Mistakes in naming outputs, such as an extension that promises another format.
#pragma once

#include <string>
#include <string_view>

#include "commands/report_options.h"
#include "token_files/token_format.h"
#include "views/format.h"

namespace tessera {

// `format` is a name such as "jsonl" or "text", and `hint` is the error's next step.
void refuse_misnamed(const std::string& path, std::string_view format, std::string_view hint);

void refuse_misnamed(const std::string& path, TokenFormat format);
void refuse_misnamed(const std::string& path, views::Format format);
void refuse_misnamed(const ReportOptions& report);

// Whatever else went to the tokens' stream would be read as tokens. `name` is the setting that gave `other`.
void refuse_sharing_with_tokens(const std::string& tokens, const std::string& other, std::string_view name);

}  // namespace tessera
