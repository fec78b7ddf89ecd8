// Lists of paths and labels. The first line that names a sample's file shows the delimiter and the
// columns; whatever stands above it is a title or a header.
#include <algorithm>
#include <array>
#include <optional>

#include "base/encoding/text.h"
#include "base/encoding/unicode.h"
#include "base/threads/host.h"
#include "formats/files/loose_files.h"
#include "formats/registry.h"
#include "formats/text/list_header.h"
#include "formats/text/list_labels.h"
#include "formats/text/list_signs.h"
#include "formats/text/table.h"
#include "formats/text/text_file.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t max_lines_before_data = 50;
constexpr std::size_t max_path_size = 4096;

struct Line {
  std::int64_t number;
  std::string_view text;
};

struct Columns {
  /// The place of the first data line among the lines that are not blank.
  std::size_t first_line = 0;
  char delimiter = ' ';
  std::size_t count = 2;
  std::size_t path = 0;
  std::size_t label = 1;
  bool has_labels = true;
  /// The place of the header, if there is one.
  std::optional<std::size_t> header = {};
};

std::vector<Line> filled_lines(std::string_view text) {
  std::vector<Line> lines;
  std::int64_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    if (line.find_first_not_of(" \t,;\"\x1A") != std::string_view::npos &&
        !trim(line).starts_with("# ")) {
      lines.push_back({number, line});
    }
  }
  return lines;
}

/// Backslashes are Windows separators, and accents may be spelled in the other way than on the
/// disk, unless a file really has this name.
std::string as_on_disk(const fs::path& root, const std::string& path) {
  const auto is_plain = [](unsigned char byte) { return byte < 0x80 && byte != '\\'; };
  if (std::ranges::all_of(path, is_plain) || is_present(root / path)) {
    return path;
  }
  std::string slashed = path;
  std::ranges::replace(slashed, '\\', '/');
  for (const auto respell : {to_nfc, to_nfd}) {
    if (std::string other = respell(slashed); other != slashed && is_present(root / other)) {
      return other;
    }
  }
  return slashed;
}

class ListReader {
 public:
  ListReader(fs::path list, std::string text, const fs::path& root)
      : list_(std::move(list)), text_(std::move(text)), lines_(filled_lines(text_)) {
    contents_.root = root.empty() ? list_.parent_path() : root;
    contents_.list = list_;
  }

  LooseFiles::Contents read() {
    if (!read_bare_paths()) {
      read_columns();
    }
    for (const ListedFile& entry : entries_) {
      contents_.files.add(entry);
    }
    return std::move(contents_);
  }

 private:
  void read_columns() {
    const Columns columns = with_missing_first_files(find_columns());
    for (const Line& line : std::span(lines_).subspan(columns.first_line)) {
      check_interrupt();
      try {
        add_entry(line, columns);
      } catch (Error& error) {
        error.add_place(place(line.number));
        throw;
      }
    }
    check_passed_over(columns);
    find_medium();
    if (!columns.has_labels) {
      contents_.extra = LooseFiles::Extra::nothing;
    } else if (!take_masks()) {
      contents_.classes = number_labels(labels_, list_, entries_);
    }
  }

  /// A first row with a slip in its path must not pass for a title.
  void check_passed_over(const Columns& columns) const {
    for (std::size_t index = columns.header ? *columns.header + 1 : 0; index < columns.first_line;
         ++index) {
      const Line& line = lines_[index];
      const Cells cells = lenient_cells(line, columns.delimiter);
      if (cells.size() == columns.count &&
          (std::ranges::count(labels_, cells[columns.label]) > 0 ||
           (as_number(cells[columns.label]) &&
            cells[columns.path].find_first_of("./") != std::string::npos))) {
        throw_no_sample(place(line.number) + ": ", cells[columns.path]);
      }
      if (columns.header) {
        warn(concat(place(line.number), " is passed over, since it names no file: ", line.text));
      }
    }
  }

  [[noreturn]] static void throw_no_sample(const std::string& where, const std::string& cell) {
    throw DataError(where, "'", cell, "' is no image, audio or .npy file");
  }

  std::string place(std::int64_t line) const { return concat(list_.string(), ", line ", line); }

  std::optional<Medium> medium_in(const std::string& cell) const {
    const std::optional<Medium> named = medium_by_name(cell);
    return named || cell.empty()
               ? named
               : medium_by_content(contents_.root / as_on_disk(contents_.root, cell));
  }

  bool names_file(const std::string& cell) const { return medium_in(cell).has_value(); }

  void find_medium() {
    for (const ListedFile& entry : entries_) {
      if (const std::optional<Medium> medium = medium_in(entry.path)) {
        contents_.medium = *medium;
        return;
      }
    }
  }

  /// Takes a list whose every line, below any titles, is one path. "cat a.png" is a label and a
  /// path unless there is such a file.
  bool read_bare_paths() {
    for (const Line& line : lines_) {
      check_interrupt();
      const Cells cells = lenient_cells(line, '\t');
      const std::string path = as_on_disk(contents_.root, cells.empty() ? "" : cells[0]);
      const bool is_path =
          cells.size() == 1 && path.size() < max_path_size && names_file(path) &&
          (path.find_first_of(" ,;|") == std::string::npos || is_present(contents_.root / path));
      if (is_path) {
        entries_.push_back({path, 0, line.number});
      } else if (!entries_.empty() || mentions_sample_file(line.text) ||
                 line.number > static_cast<std::int64_t>(max_lines_before_data)) {
        entries_.clear();
        return false;
      }
    }
    find_medium();
    contents_.extra = entries_.empty() ? contents_.extra : LooseFiles::Extra::nothing;
    return !entries_.empty();
  }

  /// A second column of files holds masks. As labels, each would be a class of its own.
  bool take_masks() {
    if (std::ranges::none_of(labels_,
                             [](auto& text) { return medium_by_name(text).has_value(); })) {
      return false;
    }
    for (std::size_t index = 0; index < labels_.size(); ++index) {
      if (contents_.medium != Medium::image || medium_by_name(labels_[index]) != Medium::image) {
        throw DataError(place(entries_[index].line), ": where lines name two files, ",
                        "they must be an image and its mask, but here is '", labels_[index], "'");
      }
      contents_.masks.add({as_on_disk(contents_.root, labels_[index])});
    }
    contents_.extra = LooseFiles::Extra::mask;
    contents_.mask_root = contents_.root;
    return true;
  }

  static Cells lenient_cells(const Line& line, char delimiter) {
    try {
      return split_cells(line.text, delimiter);
    } catch (const DataError&) {
      return {std::string(trim(line.text))};
    }
  }

  Columns find_columns() const {
    for (std::size_t index = 0; index < std::min(lines_.size(), max_lines_before_data); ++index) {
      for (const char delimiter : {'\t', ',', ';', '|', ' '}) {
        const Cells cells = lenient_cells(lines_[index], delimiter);
        const auto path = std::ranges::find_if(cells, [&](auto& cell) { return names_file(cell); });
        if (path != cells.end() && cells.size() >= 2) {
          const Columns columns{index, delimiter, cells.size(),
                                static_cast<std::size_t>(path - cells.begin())};
          return with_place(place(lines_[index].number), [&] { return with_label(columns); });
        }
      }
      // Such a line is data, and must not be passed over as a title.
      if (mentions_sample_file(lines_[index].text)) {
        with_place(place(lines_[index].number), [&] { split_cells(lines_[index].text, ','); });
        throw DataError(place(lines_[index].number), ": expected a path and a label, but found '",
                        lines_[index].text, "'; if this is no list, set the format to 'text'");
      }
    }
    throw DataError(
        list_.string(), ": this looks like a list or a table, but its first lines ",
        "name no image, audio or .npy file; to read its lines, set the format to 'text'");
  }

  /// A file without an extension is known for a sample only if it exists. Lines above it that
  /// look the same are data whose files are missing, and not titles.
  Columns with_missing_first_files(Columns columns) const {
    const auto is_bare_entry = [&](std::size_t index) {
      const Cells cells = lenient_cells(lines_[index], columns.delimiter);
      return cells.size() == columns.count && !medium_by_name(cells[columns.path]) &&
             (as_number(cells[columns.label]) ||
              cells[columns.path].find('/') != std::string::npos);
    };
    while (columns.first_line > 0 && is_bare_entry(columns.first_line) &&
           is_bare_entry(columns.first_line - 1)) {
      --columns.first_line;
    }
    return columns;
  }

  /// A row of units or remarks may lie between the header and the data.
  std::optional<std::size_t> find_header(const Columns& columns) const {
    std::optional<std::size_t> found;
    for (std::size_t index = columns.first_line; index-- > 0;) {
      const Cells row = lenient_cells(lines_[index], columns.delimiter);
      const bool fits =
          columns.delimiter == ' ' ? row.size() == columns.count : row.size() >= columns.count;
      if (fits && is_header(row)) {
        if (label_column(row, columns.path)) {
          return index;
        }
        found = found.value_or(index);
      }
    }
    return found;
  }

  /// Returns whether the header has settled which column holds the labels, or that none does.
  bool follow_header(const Cells& header, Columns& columns) const {
    const Cells cells = lenient_cells(lines_[columns.first_line], columns.delimiter);
    std::vector<std::size_t> files;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (names_file(cells[column])) {
        files.push_back(column);
      }
    }
    columns.path = sample_column(header, files);
    const std::optional<std::size_t> label = label_column(header, columns.path);
    if (!label && !(columns.count == 2 && names_no_class(header[1 - columns.path]))) {
      return false;
    }
    columns.has_labels = label.has_value();
    columns.label = label.value_or(columns.path);
    columns.count = header.size();
    for (const std::size_t column : files) {
      if (column != columns.path && column != columns.label && names_masks(header[column])) {
        warn(concat(list_.string(), ": the column '", header[column],
                    "' is left out, since a list ", "gives labels or masks, and not both"));
      }
    }
    return true;
  }

  /// Finds the label's column: the one that the header names so, or the only one left.
  Columns with_label(Columns columns) const {
    columns.header = find_header(columns);
    if (columns.header &&
        follow_header(lenient_cells(lines_[*columns.header], columns.delimiter), columns)) {
      return columns;
    }
    if (list_.extension() == ".lst" && columns.count == 3 && columns.path == 2) {
      return columns;  // MXNet's: a row number, the label and the path.
    }
    if (columns.delimiter == ' ' && columns.path + 2 == columns.count) {
      return {columns.first_line, ' '};  // The words before the last are one path.
    }
    if (columns.count != 2) {
      throw DataError("there are ", columns.count, " columns; put a header above them that calls ",
                      "one 'label', or put quotes around a label that has several words");
    }
    columns.label = 1 - columns.path;
    return columns;
  }

  void add_entry(const Line& line, const Columns& columns) {
    if (columns.header && line.text == lines_[*columns.header].text) {
      return;  // Several lists were joined.
    }
    Cells cells = split_cells(line.text, columns.delimiter);
    if (columns.delimiter == ' ' && columns.count == 2 && columns.path == 0 && cells.size() > 2) {
      const std::string_view text = trim(line.text);
      std::string path(trim(text.substr(0, text.find_last_of(" \t"))));
      cells = names_file(path) ? Cells{std::move(path), cells.back()} : cells;
    }
    if (cells.size() > columns.count || cells.size() <= std::max(columns.path, columns.label) ||
        cells[columns.path].empty() || cells[columns.label].empty()) {
      throw DataError("expected a path and a label in ", columns.count, " columns, but found '",
                      line.text, "'");
    }
    // Such as a row of totals, whose label would renumber the classes.
    if (!entries_.empty() && medium_by_name(entries_[0].path) && !names_file(cells[columns.path])) {
      throw_no_sample("", cells[columns.path]);
    }
    entries_.push_back({as_on_disk(contents_.root, cells[columns.path]), 0, line.number});
    labels_.push_back(clean_label(std::move(cells[columns.label])));
  }

  fs::path list_;
  std::string text_;
  std::vector<Line> lines_;
  LooseFiles::Contents contents_;
  std::vector<ListedFile> entries_;
  std::vector<std::string> labels_;
};

DataFlow read_list(const Candidate& file) {
  if (!is_text(file)) {
    throw_unknown_content(file);
  }
  const OpenOptions& options = file.options;
  LooseFiles::Contents contents =
      ListReader(file.path, read_text_file(file.path, options.encoding), options.root).read();
  refuse_option("fields", contents.medium != Medium::array && !options.fields.empty(),
                concat("a list of ", plural_of(contents.medium)));
  return flow_over<LooseFiles>(std::move(contents), only_field_name(options, "data"));
}

}  // namespace

FormatReader list_format() {
  const auto fits = [](const Candidate& file) {
    return is_text(file) && (!file.options.root.empty() || looks_like_list(file));
  };
  return {Format::list, FormatReader::files, {"fields", "root", "encoding"}, fits, read_list};
}

}  // namespace stoker
