#include "formats/tables/delimiter.h"

#include <algorithm>
#include <tuple>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/columns/column_names.h"
#include "formats/text/text_signs.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

FirstRows split_at_tabs(const File& file) {
  FirstRows quoted(file, {'\t'});
  return quoted.is_broken ? split_without_quoting(file).value_or(quoted) : quoted;
}

/// "12 a.png 7" is a path and a label, unless a header says that there are three columns.
FirstRows split_at_spaces(const File& file) {
  FirstRows plain(file, {' '});
  const auto is_file = [](const std::string& cell) { return look_of(cell) == Look::file; };
  const auto is_wide_header = [&](const TextRow& row) {
    return plain.width > 2 && row.cells.size() == plain.width &&
           std::ranges::any_of(row.cells, names_classes) &&
           std::ranges::none_of(row.cells, is_file);
  };
  const auto has_file_before_last = [&](const TextRow& row) {
    return row.cells.end() - std::ranges::find_if(row.cells, is_file) == 2;
  };
  const bool joins = std::ranges::any_of(plain.rows, has_file_before_last) &&
                     std::ranges::none_of(plain.rows, is_wide_header);
  return joins ? FirstRows(file, {' ', true, /*joins_path=*/true}) : plain;
}

FirstRows split_at(const File& file, char delimiter) {
  return delimiter == '\t'  ? split_at_tabs(file)
         : delimiter == ' ' ? split_at_spaces(file)
                            : FirstRows(file, {delimiter});
}

/// "cat a.png" is a label and a path, unless there is such a file.
bool has_whole_paths(const FirstRows& lines, NamedFiles& files) {
  const std::vector<const Cells*> later = lines.later_rows();
  const auto paths = std::ranges::count_if(later, [&](const Cells* cells) {
    const std::string& line = cells->front();
    return look_of(line) == Look::file &&
           (line.find_first_of(" ,;|") == std::string::npos || files.medium_if_present(line));
  });
  const bool has_labels = std::ranges::any_of(lines.rows, [](const TextRow& row) {
    return look_of(row.cells[0]) != Look::file && mentions_sample_file(row.cells[0]);
  });
  return lines.width == 1 && paths > 0 && 2 * paths >= std::ssize(later) && !has_labels;
}

double share_of(std::int64_t part, std::size_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

std::int64_t count_even_rows(const FirstRows& split) {
  return std::ranges::count(split.rows, split.width,
                            [](const TextRow& row) { return row.cells.size(); });
}

/// Whether the delimiter is more than a letter that some cells of a single column happen to hold.
bool makes_table(const FirstRows& split, bool is_list) {
  const auto first = std::ranges::find(split.rows, split.width,
                                       [](const TextRow& row) { return row.cells.size(); });
  const std::int64_t even = count_even_rows(split);
  if (split.width < 2 || 2 * even < split.rows.end() - first) {
    return false;
  }
  if (split.has(Look::file)) {
    return true;
  }
  const bool is_prose = split.dialect.delimiter == ' ' && split.has(Look::text) && !is_list;
  return !is_prose && (even > 1 || split.rows.size() <= 2);
}

/// The greater, the better. In "1,5;2,5" both delimiters make even rows, but one makes numbers.
auto merit_of(const FirstRows& split) {
  const char delimiter = split.dialect.delimiter;
  return std::tuple(split.has(Look::file), delimiter != ' ', !split.is_broken,
                    share_of(count_even_rows(split), split.rows.size()), delimiter == '\t',
                    -share_of(std::ranges::count(split.looks, Look::text), split.width));
}

char delimiter_named(const std::string& name) {
  if (name == "\\t" || name == "tab") {
    return '\t';
  }
  if (name.size() != 1 || name.find_first_of("\"\r\n") == 0 || name[0] == '\0') {
    throw UsageError("expected delimiter to be one ASCII character other than a quotation mark, ",
                     "or \"tab\", got '", printable(name), "'");
  }
  return name[0];
}

}  // namespace

std::optional<FirstRows> split_without_quoting(const File& file) {
  FirstRows plain(file, {'\t', /*has_quotes=*/false});
  const auto quoted = std::ranges::count_if(plain.rows, [](const TextRow& row) {
    return std::ranges::any_of(row.cells, [](const std::string& cell) {
      return cell.starts_with('"') && cell.ends_with('"');
    });
  });
  return 2 * quoted > std::ssize(plain.rows) ? std::nullopt : std::optional(std::move(plain));
}

FirstRows split_first_rows(const File& file, const std::string& delimiter, bool is_list,
                           NamedFiles& files) {
  if (!delimiter.empty()) {
    return split_at(file, delimiter_named(delimiter));
  }
  FirstRows lines = split_at_tabs(file);
  if (has_whole_paths(lines, files)) {
    return lines;
  }
  std::vector<FirstRows> tables = {lines};
  for (const char other : {',', ';', '|', ' '}) {
    tables.push_back(split_at(file, other));
  }
  std::erase_if(tables, [&](const FirstRows& split) { return !makes_table(split, is_list); });
  std::ranges::stable_sort(tables, std::greater(), merit_of);
  if (tables.size() > 1 && merit_of(tables[0]) == merit_of(tables[1])) {
    throw DataError("its cells may be separated by '", tables[0].dialect.delimiter, "' or by '",
                    tables[1].dialect.delimiter, "'; choose one, as in delimiter=\"",
                    tables[0].dialect.delimiter, "\"");
  }
  if (!tables.empty()) {
    return tables[0];
  }
  return is_list ? lines : split_at(file, ',');
}

}  // namespace stoker
