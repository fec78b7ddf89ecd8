#include "formats/tables/header.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/columns/column_names.h"
#include "formats/tables/cell_values.h"
#include "formats/text/text_signs.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// How a row compares with the columns below it.
struct RowSigns {
  /// Whether it has a cell for every column that is in use, unlike a title.
  bool is_full = false;
  bool has_file = false;
  /// Its numbers in columns of numbers, and its words in columns of numbers or files.
  int numbers = 0;
  int words = 0;
  /// Whether it has a word that its column has again, as class names come again.
  bool recurs = false;
  bool has_usual_name = false;
  bool has_label_name = false;
};

class HeaderFinder {
 public:
  HeaderFinder(const FirstRows& first, NamedFiles& files)
      : first_(first),
        files_(files),
        has_files_(first.has(Look::file) ||
                   (!first.rows.empty() && names_a_file(first.rows.back().cells))) {}

  TableStart find(std::optional<bool> has_header) {
    find_candidates();
    std::optional<std::size_t> header =
        has_header == false ? std::nullopt : choose_header(has_header.has_value());
    if (!header && has_header == true && first_full_) {
      header = first_full_;
    } else if (!header && !has_header.has_value()) {
      refuse_doubtful_first_row();
    }
    if (header && !has_header.has_value() && !has_units(*header + 1)) {
      refuse_doubtful_units(*header + 1);
    }
    if (header) {
      return {header, *header + (has_units(*header + 1) ? 2 : 1), has_files_};
    }
    return {std::nullopt,
            has_header == false ? 0
            : has_files_        ? first_entry()
                                : count_titles(),
            has_files_};
  }

 private:
  const Cells& cells_of(std::size_t row) const { return first_.rows[row].cells; }

  /// For names without an extension. In a wide table each would cost a look at the disk.
  bool names_a_file(const Cells& cells) const {
    constexpr std::size_t max_columns = 8;
    return cells.size() <= max_columns && std::ranges::any_of(cells, [&](const std::string& cell) {
             return !is_usual_column_name(cell) && files_.medium_if_present(cell);
           });
  }

  bool comes_again(std::size_t row, std::size_t column) const {
    return std::any_of(first_.rows.begin() + static_cast<std::int64_t>(row) + 1, first_.rows.end(),
                       [&](const TextRow& later) {
                         return column < later.cells.size() &&
                                later.cells[column] == cells_of(row)[column] &&
                                later.cells != cells_of(row);
                       });
  }

  /// pandas leaves the first cell of its header empty.
  bool is_full(const Cells& cells) const {
    for (std::size_t column = first_.width > 1 ? 1 : 0; column < first_.width; ++column) {
      if (first_.looks[column] != Look::missing &&
          (column >= cells.size() || trim(cells[column]).empty())) {
        return false;
      }
    }
    const bool is_spaced = first_.dialect.delimiter == ' ';
    return is_spaced ? cells.size() == first_.width : filled_size(cells) > 1 || first_.width == 1;
  }

  RowSigns signs_of(std::size_t row) const {
    const Cells& cells = cells_of(row);
    RowSigns signs{.is_full = is_full(cells)};
    for (std::size_t column = 0; column < std::min(cells.size(), first_.width); ++column) {
      const Look look = look_of(cells[column]);
      const Look below = first_.looks[column];
      const bool recurs = look == Look::text && comes_again(row, column);
      signs.has_file |=
          look == Look::file || (below == Look::file && mentions_sample_file(cells[column]));
      signs.numbers += look == Look::number && below == Look::number ? 1 : 0;
      signs.words += look == Look::text && (below == Look::number || below == Look::file) ? 1 : 0;
      signs.recurs |= recurs;
      signs.has_usual_name |= !recurs && is_usual_column_name(cells[column]);
      signs.has_label_name |= !recurs && names_classes(cells[column]);
    }
    signs.has_file =
        signs.has_file || (has_files_ && !signs.has_usual_name && signs.numbers == 0 &&
                           (signs.words > 0 || !first_.has(Look::number)) && names_a_file(cells));
    return signs;
  }

  /// Whether the row's numbers count up, as years do, and the names that pandas gives.
  bool counts_up(std::size_t row) const {
    std::vector<std::int64_t> numbers;
    for (const std::string& cell : cells_of(row)) {
      const std::optional<std::int64_t> number = parse_integer(trim(cell));
      if (look_of(cell) == Look::number &&
          (!number || *number < 0 || (!numbers.empty() && *number - 1 != numbers.back()))) {
        return false;
      }
      numbers.insert(numbers.end(), number ? 1 : 0, number.value_or(0));
    }
    return numbers.size() > 1;
  }

  /// Whether the row has whole numbers only above columns that have fractions only.
  bool stands_above_fractions(std::size_t row) const {
    return std::ranges::all_of(first_.later_rows(), [&](const Cells* cells) {
      return std::ranges::equal(cells_of(row), *cells, [](const auto& above, const auto& below) {
        return !parse_integer(above) || !parse_integer(below);
      });
    });
  }

  bool is_data(std::size_t row, const RowSigns& signs) const {
    if (signs.has_file || signs.has_usual_name) {
      return signs.has_file;
    }
    if (signs.numbers > 0 && counts_up(row)) {
      return signs.words == 0 && !trim(cells_of(row)[0]).empty() && !stands_above_fractions(row);
    }
    return signs.numbers > 0 || (signs.recurs && (signs.words == 0 || first_.has(Look::file)));
  }

  /// The full rows above the first that is plainly data.
  void find_candidates() {
    for (std::size_t row = 0; row < std::min(first_.rows.size(), max_title_rows + 1); ++row) {
      const RowSigns signs = signs_of(row);
      if (signs.is_full && !first_full_) {
        first_full_ = row;
      }
      if (signs.has_file || ((signs.is_full || !candidates_.empty()) && is_data(row, signs))) {
        return;
      }
      if (signs.is_full) {
        candidates_.emplace_back(row, signs);
      }
      // Among rows of words, any could pass for a header, and all above it would be lost.
      if (candidates_.size() > 1 && signs.words == 0) {
        return;
      }
    }
  }

  /// Unlike sentences.
  static bool are_names(const Cells& cells) {
    constexpr std::size_t max_name_size = 64;
    return std::ranges::none_of(cells, [](const std::string& cell) {
      return cell.size() > max_name_size || std::ranges::count(trim(cell), ' ') > 3 ||
             cell.ends_with('.') || cell.ends_with('!') || cell.ends_with('?');
    });
  }

  /// Several names above the first full row are no title, unless that row is plainly the header.
  std::optional<std::size_t> header_with_gaps() const {
    for (std::size_t row = 0; row < first_full_.value_or(0) && !has_files_; ++row) {
      const Cells& cells = cells_of(row);
      if (std::ssize(cells) - std::ranges::count(cells, "") > 1) {
        return is_data(row, signs_of(row)) || !are_names(cells) ? std::nullopt : std::optional(row);
      }
    }
    return std::nullopt;
  }

  std::optional<std::size_t> choose_header(bool is_told) const {
    for (const auto sign : {&RowSigns::has_label_name, &RowSigns::has_usual_name}) {
      for (const auto& [row, signs] : candidates_) {
        if (signs.*sign && (first_.dialect.delimiter != ' ' || signs.has_label_name)) {
          return row;
        }
      }
    }
    const bool is_evident = !candidates_.empty() &&
                            (candidates_[0].second.words > 0 || candidates_[0].second.numbers > 0);
    if (const std::optional<std::size_t> row = is_evident ? std::nullopt : header_with_gaps()) {
      return row;
    }
    // Two words above a list with spaces are its title.
    if (candidates_.empty() || (first_.dialect.delimiter == ' ' && has_files_)) {
      return std::nullopt;
    }
    const std::size_t row = candidates_[0].first;
    if (candidates_.size() > 1 && candidates_[1].second.words > 0 && !first_.has(Look::file)) {
      const std::size_t second = candidates_[1].first;
      const bool is_double_spaced =
          second + 1 < first_.rows.size() && first_.rows[second + 1].follows_gap;
      if (first_.rows[second].follows_gap && !is_double_spaced) {
        return second;
      }
      if (candidates_[1].second.words > 1 && !is_told) {
        throw DataError(
            "line ", first_.rows[row].line, " and line ", first_.rows[second].line,
            " could each be the header; remove the other, or pass header=True for the first");
      }
    }
    // Without a sign that it is the header, no row of several cells above it may be lost.
    const bool is_first =
        std::all_of(first_.rows.begin(), first_.rows.begin() + static_cast<std::int64_t>(row),
                    [](const TextRow& above) {
                      return std::ssize(above.cells) - std::ranges::count(above.cells, "") < 2;
                    });
    return is_evident || (is_first && are_names(cells_of(row))) ? std::optional(row) : std::nullopt;
  }

  void refuse_doubtful_first_row() const {
    if (!first_full_ || has_files_) {
      return;
    }
    const std::size_t row = *first_full_;
    const RowSigns signs = signs_of(row);
    const Cells& cells = cells_of(row);
    const auto is_year = [](const std::string& cell) {
      return cell.size() == 4 && cell > "1800" && cell < "2200" && parse_integer(cell);
    };
    const bool is_numbered = counts_up(row) && ((cells.size() > 2 && cells[0] == "0") ||
                                                std::ranges::any_of(cells, is_year));
    if (!signs.has_file && (!is_data(row, signs) || signs.words > 0 || is_numbered)) {
      throw DataError("line ", first_.rows[row].line,
                      " could be a header or a row of data: ", quoted_list(cells_of(row)),
                      "; say which with header=True or header=False ", "(--header, --no-header)");
    }
  }

  /// Whether the row names no file, and has only words where the others have numbers.
  bool has_units(std::size_t row) const {
    const std::size_t path = std::ranges::find(first_.looks, Look::file) - first_.looks.begin();
    return row < first_.rows.size() && path < std::min(first_.width, cells_of(row).size()) &&
           trim(cells_of(row)[path]).empty() && signs_of(row).numbers == 0 &&
           signs_of(row).words > 0;
  }

  void refuse_doubtful_units(std::size_t row) const {
    if (row < first_.rows.size() && !has_files_ && cells_of(row) != cells_of(row - 1) &&
        signs_of(row).words > 1 && signs_of(row).numbers == 0) {
      throw DataError("line ", first_.rows[row].line, " has words where the rows below have ",
                      "numbers, as units would be; remove it, or pass header=True if it is data");
    }
  }

  /// Above a table without a header. A word above "1,5" may be the header of one column.
  std::size_t count_titles() const {
    const bool may_be_one_column = first_.dialect.delimiter == ',' && first_.width == 2;
    std::size_t count = 0;
    while (count < first_full_.value_or(0) && filled_size(cells_of(count)) == 1 &&
           signs_of(count).words > 0 && !(may_be_one_column && cells_of(count).size() == 1)) {
      ++count;
    }
    return count;
  }

  /// In a list without a header. A row with a slip in its path must not pass for a title.
  std::size_t first_entry() const {
    for (std::size_t row = 0; row < std::min(first_.rows.size(), max_title_rows); ++row) {
      const RowSigns signs = signs_of(row);
      const bool has_path = std::ranges::any_of(cells_of(row), [](const std::string& cell) {
        return look_of(cell) == Look::text && cell.find_first_of("./") != std::string::npos;
      });
      const bool has_label = signs.numbers > 0 && (has_path || !first_.has(Look::file));
      if (signs.has_file || (signs.is_full && (has_label || signs.recurs))) {
        return row;
      }
    }
    return 0;
  }

  const FirstRows& first_;
  NamedFiles& files_;
  bool has_files_;
  std::optional<std::size_t> first_full_;
  std::vector<std::pair<std::size_t, RowSigns>> candidates_;
};

}  // namespace

TableStart find_table_start(const FirstRows& first, std::optional<bool> has_header,
                            NamedFiles& files) {
  return HeaderFinder(first, files).find(has_header);
}

}  // namespace stoker
