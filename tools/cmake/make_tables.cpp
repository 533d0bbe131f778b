// Runs at build time, so that the binary starts without parsing: make_tables gpt2|unicode INPUT OUTPUT
#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <unordered_map>

#include "base/error.h"
#include "base/input_file.h"
#include "base/outputs.h"
#include "tokenize/bpe/merge_table.h"
#include "tokenize/formats/archive.h"
#include "tokenize/formats/byte_level.h"
#include "tokenize/formats/lines.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

// GPT-2's ids are the 256 bytes, then the result of each merge, then <|endoftext|>.
void write_gpt2(std::string_view merges_text, ArchiveWriter& out) {
  Vocabulary vocabulary;
  std::unordered_map<std::string, TokenId> ids;
  const auto add = [&](const std::string& bytes, TokenKind kind) {
    const TokenId id = ids[bytes] = vocabulary.size();
    vocabulary.set(id, bytes, kind);
    return id;
  };
  for (const char byte : byte_level::bytes_in_order()) add({byte}, TokenKind::text);
  std::vector<Merge> merges;
  for (const auto& spelled : byte_level::parse_merges(merges_text)) {
    const std::string left = byte_level::bytes_of(spelled.first).value();
    const std::string right = byte_level::bytes_of(spelled.second).value();
    merges.push_back({ids.at(left), ids.at(right), add(left + right, TokenKind::text)});
  }
  add("<|endoftext|>", TokenKind::special);
  vocabulary.archive(out);
  MergeTable(vocabulary, merges).archive(out);
}

unicode::Properties parse_properties(std::string_view words) {
  using unicode::Class;
  const auto has = [&](std::string_view word) { return words.find(word) != std::string_view::npos; };
  const Class kind = has(" space")            ? Class::whitespace
                     : has("Lu") || has("Lt") ? Class::upper
                     : has("Ll")              ? Class::lower
                     : words[0] == 'L'        ? Class::caseless
                     : words[0] == 'M'        ? Class::mark
                     : words[0] == 'N'        ? Class::number
                                              : Class::other;
  const auto category = static_cast<std::uint8_t>(unicode::kCategories.find(words.substr(0, 2)) / 2);
  return {kind, category, has(" v9"), has(" nfc"), has(" nfkc")};
}

// Each line gives a code point, and the properties that hold from there on.
void write_unicode(std::string_view text, ArchiveWriter& out) {
  std::vector<unicode::Properties> all;
  unicode::Properties current{};
  for_each_line(text, [&](std::string_view line, std::size_t) {
    all.resize(std::stoul(std::string(line), nullptr, 16), current);
    current = parse_properties(line.substr(line.find(' ') + 1));
  });
  all.resize(utf8::kInvalid + 256, parse_properties("Cn"));

  const auto table = std::make_unique<unicode::Table>();
  std::size_t used = 0;
  for (std::size_t i = 0; i < table->page_of.size(); ++i) {
    unicode::Table::Page& page = table->pages.at(used);
    std::copy_n(&all[i * page.size()], page.size(), page.begin());
    table->page_of[i] = std::ranges::find(table->pages, page) - table->pages.begin();
    used += table->page_of[i] == used;
  }
  out(*table);
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) try {
  using namespace tessera;
  if (argc != 4) fail("usage: make_tables gpt2|unicode INPUT OUTPUT");
  const MappedFile input(argv[2]);
  ArchiveWriter tables;
  (argv[1] == std::string_view("gpt2") ? write_gpt2 : write_unicode)(input.bytes(), tables);
  Outputs outputs;
  OutputFile& output = outputs.open(argv[3]);
  output.write(tables.bytes);
  outputs.commit();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "make_tables: %s\n", error.what());
  return 1;
}
