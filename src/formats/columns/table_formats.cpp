// The formats 'table', 'jsonl' and 'list', and which files of a folder they read.
#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/columns/column_names.h"
#include "formats/columns/table_flow.h"
#include "formats/files/shard_names.h"
#include "formats/findings.h"
#include "formats/folders/split_folders.h"
#include "formats/text/text_file.h"
#include "formats/text/text_signs.h"

namespace stoker {
namespace {

enum class Syntax : std::uint8_t { none, delimited, json };

Syntax syntax_by_name(const fs::path& path) {
  const std::string extension = extension_of_text(path);
  if (extension == ".csv" || extension == ".tsv" || extension == ".psv" || extension == ".tab") {
    return Syntax::delimited;
  }
  return is_named_as_json_lines(path) ? Syntax::json : Syntax::none;
}

/// A ".json" file may be rows, as those of C4 are, or a description of the data set.
Syntax syntax_of(const fs::path& file, const OpenOptions& options) {
  const bool is_json =
      extension_of_text(file) == ".json" && has_json_rows(Candidate(file, options));
  return is_json ? Syntax::json : syntax_by_name(file);
}

/// The tables of a folder, relative to it.
struct FoundTables {
  std::vector<std::string> delimited = {};
  std::vector<std::string> json = {};
  std::vector<std::string> other_files = {};
  bool are_metadata = false;
  /// The folders without metadata that lie beside some with it.
  std::vector<std::string> bare_folders = {};

  void add(Syntax syntax, std::string name) {
    (syntax == Syntax::none   ? other_files
     : syntax == Syntax::json ? json
                              : delimited)
        .push_back(std::move(name));
  }
  const std::vector<std::string>& of(Syntax syntax) const {
    return syntax == Syntax::json ? json : delimited;
  }
  bool empty() const { return delimited.empty() && json.empty(); }
};

/// Other tools write a "metadata.csv" too, but not with the Hub's column "file_name". An empty
/// one counts, so that a failed download is an error and not a set without labels.
bool is_hub_metadata(const fs::path& file, const OpenOptions& options) {
  if (!survey::has_entry(file.parent_path(), file.filename().native()) ||
      survey::type_of(file) != fs::file_type::regular) {
    return false;
  }
  const std::string start = read_text_start(file, 1 << 16, options.encoding);
  return start.empty() || plain_name(start).find("filename") != std::string::npos;
}

/// In the folder itself, or else in each of its subfolders.
// NOLINTNEXTLINE(misc-no-recursion)
bool find_metadata(const Candidate& top, const std::string& prefix, int levels,
                   FoundTables& found) {
  const fs::path folder = top.path / prefix;
  bool has_any = false;
  for (const std::string name : {"metadata.csv", "metadata.tsv", "metadata.jsonl"}) {
    if (is_hub_metadata(folder / name, top.options)) {
      found.add(syntax_by_name(name), prefix + name);
      has_any = true;
    }
  }
  if (has_any || levels == 0) {
    return has_any;
  }
  std::vector<std::string> bare;
  for (const std::string& name : list_subfolders(folder)) {
    if (is_listed_pack(folder / name)) {
      continue;
    }
    if (find_metadata(top, concat(prefix, name, "/"), names_part(name) ? levels - 1 : 0, found)) {
      has_any = true;
    } else {
      bare.push_back(prefix + name);
    }
  }
  if (has_any) {
    append_all(found.bare_folders, bare);
  }
  return has_any;
}

/// Unless the split that is wanted has some, the class folders of the others need no listing.
bool may_have_metadata(const Candidate& top, int levels) {
  const std::optional<std::string> split = find_split(listing_of(top).folders, top.options.split);
  FoundTables ignored;
  return !split || !has_split_folders(top) || find_metadata(top, "", 0, ignored) ||
         find_metadata(top, *split + "/", levels - 1, ignored);
}

/// Also those in folders such as "train" and "data". False if there are samples or other folders.
// NOLINTNEXTLINE(misc-no-recursion)
bool find_tables(const Candidate& top, const std::string& prefix, int levels, FoundTables& found) {
  constexpr std::size_t max_other_files = 100;
  const fs::path folder = top.path / prefix;
  std::vector<std::string> parts;
  for (const std::string& name : list_subfolders(folder)) {
    if (is_listed_pack(folder / name)) {
      continue;
    }
    if (levels == 0 || !names_part(name)) {
      return false;
    }
    parts.push_back(name);
  }
  const Listing inner = prefix.empty() ? Listing() : list_files(folder);
  const Listing& listing = prefix.empty() ? listing_of(top) : inner;
  if (!listing.samples.empty()) {
    return false;
  }
  for (const std::string& name : listing.other_files) {
    found.add(syntax_of(folder / name, top.options), prefix + name);
    if (found.empty() && found.other_files.size() > max_other_files) {
      return false;
    }
  }
  return std::ranges::all_of(parts, [&](const std::string& name) {  // NOLINT(*-recursion)
    return find_tables(top, concat(prefix, name, "/"), levels - 1, found);
  });
}

const FoundTables& tables_of(const Candidate& folder) {
  return folder.once([&] {
    constexpr int levels = 2;
    FoundTables found{.are_metadata = true};
    if (!may_have_metadata(folder, levels) || !find_metadata(folder, "", levels, found)) {
      found = {};
      found = find_tables(folder, "", levels, found) ? found : FoundTables();
    }
    return found;
  });
}

/// A split may have its samples without metadata, and is then no table.
bool lacks_metadata(const Candidate& folder, const FoundTables& found) {
  if (found.bare_folders.empty()) {
    return false;
  }
  const std::string split =
      has_split_folders(folder) ? split_to_open(folder, listing_of(folder).folders) : "";
  for (const std::string& bare : found.bare_folders) {
    if (split.empty() || bare.starts_with(split + "/")) {
      throw DataError(folder.path.string(), ": '", bare, "' has no metadata file, as others have; ",
                      "add one, or set the format to 'classes' or 'unlabelled' to ignore them");
    }
  }
  return contains(found.bare_folders, split);
}

bool has_tables(const Candidate& folder, Syntax syntax) {
  const FoundTables& found = tables_of(folder);
  if (!found.delimited.empty() && !found.json.empty()) {
    throw DataError(folder.path.string(), ": it has both '", found.delimited[0], "' and '",
                    found.json[0], R"('; choose with format="table" or format="jsonl")");
  }
  return !found.of(syntax).empty() && !lacks_metadata(folder, found);
}

TableFiles files_of_folder(const Candidate& folder, Syntax syntax) {
  const std::string place = folder.path;
  const std::string& split = folder.options.split;
  const FoundTables& found = tables_of(folder);
  const std::vector<std::string>& all = found.of(syntax);
  if (all.empty()) {
    throw DataError(place, ": expected a folder of ", syntax == Syntax::json ? ".jsonl" : ".csv",
                    " files, or of samples with a metadata file that has the column 'file_name'");
  }
  TableFiles files;
  files.is_split_chosen = !splits_of_names(all).empty();
  std::vector<std::string> names = files.is_split_chosen ? names_in_split(place, all, split) : all;
  check_no_shard_is_missing(place, names);
  sort_naturally(names);
  const auto path_of = [&](const std::string& name) { return folder.path / name; };
  files.paths = list_of(names, path_of);
  files.other_splits = list_of(names_in_other_splits(all, names), path_of);
  note_reason(concat(found.are_metadata ? "its samples are those listed in " : "its rows are in ",
                     quoted_list(names)));
  note_other_files(found.other_files);
  if (found.are_metadata) {
    note_passed_over("any file that is not listed there");
  }
  return files;
}

TableFiles files_of(const Candidate& source, Syntax syntax) {
  if (source.is_folder) {
    return files_of_folder(source, syntax);
  }
  const std::vector<std::string> own = splits_of_names({source.path.filename().string()});
  TableFiles files{source.files.empty() ? std::vector{source.path} : source.files,
                   source.other_splits};
  files.is_split_chosen = find_split(own, source.options.split).has_value();
  if (!is_text(source)) {
    throw_unknown_content(source);
  }
  return files;
}

DataFlow read_cells(const Candidate& source, bool is_list) {
  TableFiles files = files_of(source, Syntax::delimited);
  files.is_list = is_list;
  const auto read = [&](const std::vector<fs::path>& paths) {
    return read_delimited(paths, source.options, is_list);
  };
  return flow_over_table(files, read, source.options);
}

const std::vector<std::string>& options_of_cells() {
  static const std::vector<std::string> options = {"fields",    "split",   "root",
                                                   "encoding",  "label",   "label_delimiter",
                                                   "delimiter", "decimal", "header"};
  return options;
}

}  // namespace

FormatReader table_format() {
  const auto fits = [](const Candidate& source) {
    if (source.is_folder) {
      return has_tables(source, Syntax::delimited);
    }
    const OpenOptions& options = source.options;
    return (syntax_by_name(source.path) == Syntax::delimited || !options.delimiter.empty() ||
            !options.label.list.empty() || options.header.has_value()) &&
           is_text(source);
  };
  return {.name = "table",
          .takes = FormatReader::both,
          .options = options_of_cells(),
          .fits = fits,
          .read = [](const Candidate& source) { return read_cells(source, /*is_list=*/false); },
          .joins_files = true,
          .reason = "it has delimited text, such as CSV",
          .fit = FormatReader::Fit::general};
}

FormatReader list_format() {
  const auto fits = [](const Candidate& file) {
    return is_text(file) && (!file.options.root.empty() || looks_like_list(file));
  };
  return {.name = Format::list,
          .options = options_of_cells(),
          .fits = fits,
          .read = [](const Candidate& file) { return read_cells(file, /*is_list=*/true); },
          .joins_files = true,
          .reason = "its lines name files",
          .fit = FormatReader::Fit::general};
}

FormatReader jsonl_format() {
  const auto fits = [](const Candidate& source) {
    return source.is_folder ? has_tables(source, Syntax::json) : has_json_rows(source);
  };
  const auto read = [](const Candidate& source) {
    const auto read_rows = [&](const std::vector<fs::path>& paths) {
      return read_json_rows(paths, source.options);
    };
    return flow_over_table(files_of(source, Syntax::json), read_rows, source.options);
  };
  return {.name = "jsonl",
          .takes = FormatReader::both,
          .options = {"fields", "split", "root", "encoding", "label", "label_delimiter"},
          .fits = fits,
          .read = read,
          .joins_files = true,
          .reason = "it has a JSON object for each row",
          .fit = FormatReader::Fit::general};
}

}  // namespace stoker
