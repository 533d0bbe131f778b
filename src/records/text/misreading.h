// Files whose start shows that they are not the plain UTF-8 text that they are about to be read as.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "records/corpus.h"

namespace tessera {

// The cause and the next step, or nothing. `text` is the file's start, or all of it.
std::optional<std::string> misreading(const CorpusFile& file, std::string_view text, bool is_all);

// One table or log among a folder's files is text like the rest. This fails if most of them are such.
void refuse_misread_folder(std::span<const CorpusFile> files);

}  // namespace tessera
