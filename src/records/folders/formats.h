// Which files of a folder hold records, and in what format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "records/folders/listing.h"

namespace tessera {

// Opening each of a million files twice would be slow, so most are taken at their names. A .json is opened,
// since it may as well hold a program's settings.
class FormatFinder {
 public:
  FormatFinder(std::string prefix, Sought sought, std::string_view field);

  FileFormat format_by_name(const FolderFile& file) const;

  // Whether any of the files is a table, or most of them hold records.
  bool are_dataset(const FolderFiles& files) const;

  // False if the object in the file would be read as a record itself, and not as a wrapper of its list.
  bool wraps_list(const FolderFile& file) const;

  // Those of a dataset's files that hold its rows. If none has the looks of it, all.
  FolderFiles data_among(FolderFiles files) const;

  // For a folder that is no dataset: marks as text all but JSON lines and lists of records.
  void mark_text(FolderFiles& files) const;

 private:
  struct JsonHead;
  JsonHead json_head(const FolderFile& file) const;
  void remove_json_settings(FolderFiles& files) const;

  std::string prefix_;
  Sought sought_;
  std::vector<std::string> fields_;  // a record has one of these
};

// Fails if the files have several formats, or one of them is there twice, as a.jsonl and a.jsonl.gz.
void refuse_mixed_formats(const std::string& prefix, const FolderFiles& files);

// Looks at the name, and at the first bytes of a regular file.
bool is_table_file(const std::string& path);

}  // namespace tessera
