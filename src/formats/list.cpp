// Lists of paths and labels. The first line that names an image shows the delimiter and the
// columns; whatever stands above it is a title or a header.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "base/host.h"
#include "base/text.h"
#include "formats/image_files.h"
#include "formats/readers.h"
#include "formats/table.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t max_lines_before_data = 50;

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

/// Backslashes are Windows separators, unless a file really has them in its name.
std::string with_slashes(const fs::path& root, std::string path) {
  if (path.find('\\') != std::string::npos && !is_present(root / path)) {
    std::ranges::replace(path, '\\', '/');
  }
  return path;
}

std::optional<double> as_number(std::string text) {
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, value);
  const bool is_number = result.ec == std::errc() && result.ptr == end && std::isfinite(value);
  return is_number ? std::optional(value) : std::nullopt;
}

/// A label that only looks like another would silently become a class of its own.
std::string clean_label(std::string label) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  for (std::size_t at = 0; (at = label.find(no_break_space, at)) != std::string::npos;) {
    label.replace(at, no_break_space.size(), " ");
  }
  if (printable(label) != label) {
    throw DataError("the label '", printable(label), "' holds control characters");
  }
  return std::string(trim(label));
}

class ListReader {
 public:
  explicit ListReader(const fs::path& list)
      : list_(list), text_(to_utf8(read_text(list))), lines_(filled_lines(text_)) {}

  ImageFiles::Contents read() {
    const Columns columns = with_missing_first_files(find_columns());
    contents_.root = list_.parent_path();
    contents_.list = list_;
    for (const Line& line : std::span(lines_).subspan(columns.first_line)) {
      check_interrupt();
      try {
        add_entry(line, columns);
      } catch (Error& error) {
        error.add_place(place(line.number));
        throw;
      }
    }
    number_labels();
    return std::move(contents_);
  }

 private:
  std::string place(std::int64_t line) const { return concat(list_.string(), ", line ", line); }

  bool names_image(const std::string& cell) const {
    const fs::path root = list_.parent_path();
    return has_image_extension(cell) ||
           (!cell.empty() && starts_like_image(root / with_slashes(root, cell)));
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
        const auto path =
            std::ranges::find_if(cells, [&](auto& cell) { return names_image(cell); });
        if (path != cells.end() && cells.size() >= 2) {
          const Columns columns{index, delimiter, cells.size(),
                                static_cast<std::size_t>(path - cells.begin())};
          return with_place(place(lines_[index].number), [&] { return with_label(columns); });
        }
      }
      // Such a line is data, and must not be passed over as a title.
      if (mentions_image(lines_[index])) {
        throw DataError(place(lines_[index].number), ": expected a path and a label, but found '",
                        lines_[index].text, "'");
      }
    }
    throw DataError(list_.string(), ": this is not a pack, an idx file, or a list whose lines ",
                    "hold the path of an image and a label");
  }

  /// A file without an extension is known for an image only if it exists. Lines above it that
  /// look the same are data whose files are missing, and not titles.
  Columns with_missing_first_files(Columns columns) const {
    const auto is_bare_entry = [&](std::size_t index) {
      const Cells cells = lenient_cells(lines_[index], columns.delimiter);
      return cells.size() == columns.count && !has_image_extension(cells[columns.path]) &&
             (as_number(cells[columns.label]) ||
              cells[columns.path].find('/') != std::string::npos);
    };
    while (columns.first_line > 0 && is_bare_entry(columns.first_line) &&
           is_bare_entry(columns.first_line - 1)) {
      --columns.first_line;
    }
    return columns;
  }

  static bool mentions_image(const Line& line) {
    std::string text(line.text);
    std::ranges::replace_if(
        text,
        [](char letter) { return std::string_view("\",;|").find(letter) != std::string::npos; },
        ' ');
    return std::ranges::any_of(split_cells(text, ' '), has_image_extension);
  }

  /// Finds the label's column: the one that the header names so, or the only one left.
  Columns with_label(Columns columns) const {
    constexpr std::array<std::string_view, 7> label_names = {
        "label", "class", "category", "target", "labels", "class_name", "class_id"};
    const Cells header = columns.first_line == 0
                             ? Cells()
                             : lenient_cells(lines_[columns.first_line - 1], columns.delimiter);
    const bool header_fits =
        columns.delimiter == ' ' ? header.size() == columns.count : header.size() >= columns.count;
    for (const std::string_view name : label_names) {
      const auto found = std::ranges::find(header, name, lower_case);
      columns.label = found - header.begin();
      if (header_fits && found != header.end() && columns.label != columns.path) {
        columns.count = header.size();
        return columns;
      }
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
    Cells cells = split_cells(line.text, columns.delimiter);
    if (columns.delimiter == ' ' && columns.count == 2 && columns.path == 0 && cells.size() > 2) {
      const std::string_view text = trim(line.text);
      std::string path(trim(text.substr(0, text.find_last_of(" \t"))));
      cells = names_image(path) ? Cells{std::move(path), cells.back()} : cells;
    }
    if (cells.size() > columns.count || cells.size() <= std::max(columns.path, columns.label) ||
        cells[columns.path].empty() || cells[columns.label].empty()) {
      throw DataError("expected a path and a label in ", columns.count, " columns, but found '",
                      line.text, "'");
    }
    contents_.entries.push_back(
        {with_slashes(contents_.root, cells[columns.path]), 0, line.number});
    labels_.push_back(clean_label(std::move(cells[columns.label])));
  }

  /// Numbers are kept as they are. Names are numbered in sorted order, as class folders are.
  void number_labels() {
    const auto numbers =
        std::ranges::count_if(labels_, [](auto& text) { return as_number(text).has_value(); });
    // A few names among many numbers are slips, and taking all for names would renumber the rest.
    if (4 * numbers >= 3 * std::ssize(labels_)) {
      for (std::size_t index = 0; index < labels_.size(); ++index) {
        contents_.entries[index].label = whole_label(index);
      }
      return;
    }
    std::map<std::string_view, std::int64_t> classes;
    for (const std::string& name : labels_) {
      classes.emplace(name, 0);
    }
    for (auto& [name, label] : classes) {
      label = std::ssize(contents_.classes);
      contents_.classes.emplace_back(name);
    }
    for (std::size_t index = 0; index < labels_.size(); ++index) {
      contents_.entries[index].label = classes[labels_[index]];
    }
  }

  /// Other tools write 3 as "3.0" or "3.0e+00". But "1.000" and "1,000" may be a thousand.
  std::int64_t whole_label(std::size_t index) const {
    constexpr double largest_exact = 0x1p53;
    const std::string& text = labels_[index];
    const double number = as_number(text).value_or(-1);
    if (number < 0 || number > largest_exact || number != std::floor(number) ||
        text.ends_with(".000") || text.ends_with(",000")) {
      throw DataError(place(contents_.entries[index].line),
                      ": labels here are numbers, which must ",
                      "be whole and not negative, but this one is '", text, "'");
    }
    return static_cast<std::int64_t>(number);
  }

  fs::path list_;
  std::string text_;
  std::vector<Line> lines_;
  ImageFiles::Contents contents_;
  std::vector<std::string> labels_;
};

}  // namespace

std::shared_ptr<const Source> read_list(const fs::path& list) {
  return std::make_shared<ImageFiles>(ListReader(list).read());
}

}  // namespace stoker
