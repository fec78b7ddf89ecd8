// CSV, TSV and lists. One pass finds the rows, and the type that fits all cells of each column.
#include <algorithm>
#include <map>
#include <set>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/columns/column_names.h"
#include "formats/findings.h"
#include "formats/tables/delimiter.h"
#include "formats/tables/header.h"
#include "formats/tables/table.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

/// How one file is laid out.
struct Sheet {
  Dialect dialect = {};
  /// Trimmed, and without empty cells at its end. Empty if there is none.
  Cells header = {};
  std::size_t width = 0;
  bool has_files = false;
  /// For each of the table's columns, its place in this file's rows.
  std::vector<std::size_t> places = {};

  std::vector<std::string> names() const {
    std::set<std::string> taken;
    std::vector<std::string> all;
    for (std::size_t column = 0; column < width; ++column) {
      all.push_back(
          take_free_name(is_named(column) ? header[column] : unnamed_column(column), taken));
    }
    return all;
  }

  bool is_named(std::size_t place) const { return place < header.size() && !header[place].empty(); }

  /// A remark, or the header again where files were joined. In a single column of text, either
  /// could be a value.
  bool passes_over(const TextRow& row) const {
    if (!has_files && width == 1) {
      return false;
    }
    if (row.is_remark) {
      return has_files || row.cells.size() != width;
    }
    return filled_size(row.cells) == header.size() &&
           std::equal(header.begin(), header.end(), row.cells.begin(),
                      [](const auto& name, const auto& cell) { return name == trim(cell); });
  }

  /// People who type a list leave out its last cells. Elsewhere a short row is half of one.
  void check_width(const Cells& cells) const {
    if (filled_size(cells) > width || (cells.size() < header_or_width() && !has_files)) {
      throw DataError("expected ", width, width == 1 ? " cell" : " cells", ", got ", cells.size(),
                      ": ", quoted_list(cells), "; put quotes around a cell that holds the ",
                      "delimiter or a line break, or name another delimiter");
    }
  }

  std::size_t header_or_width() const { return header.empty() ? width : header.size(); }
};

Sheet sheet_of(const FirstRows& first, const TableStart& start) {
  Sheet sheet{.dialect = first.dialect, .width = first.width, .has_files = start.has_files};
  if (start.header) {
    const Cells& cells = first.rows[*start.header].cells;
    sheet.header = list_of(cells, [](const std::string& cell) { return std::string(trim(cell)); });
    sheet.header.resize(filled_size(cells));
    sheet.width = cells.size();
  }
  return sheet;
}

void note_layout(const fs::path& path, const FirstRows& first, const TableStart& start) {
  const char delimiter = first.dialect.delimiter;
  note_reason(concat(start.header ? concat("its header is line ", first.rows[*start.header].line)
                                  : "it has no header",
                     first.width == 1    ? ""
                     : delimiter == '\t' ? ", and its delimiter is the tab"
                                         : concat(", and its delimiter is '", delimiter, "'")));
  for (std::size_t row = 0; row < start.data; ++row) {
    if (row != start.header) {
      note_passed_over(concat(path.filename().string(), ", line ", first.rows[row].line, ": ",
                              quoted_list(first.rows[row].cells)));
    }
  }
}

class DelimitedTable final : public Table {
 public:
  DelimitedTable(const std::vector<fs::path>& paths, const OpenOptions& options, bool is_list) {
    if (options.decimal.size() > 1 || options.decimal.find_first_not_of(".,") == 0) {
      throw UsageError("expected decimal to be '.' or ',', got '", options.decimal, "'");
    }
    for (const fs::path& path : paths) {
      std::unique_ptr<File> file = open_text(path, options.encoding);
      NamedFiles named(options.root.empty() ? path.parent_path() : options.root);
      try {
        add_file(path, *file, split_first_rows(*file, options.delimiter, is_list, named),
                 options.header, named);
      } catch (const DataError& error) {
        const std::string_view cause = error.what();
        throw DataError(path.string(), cause.starts_with("line ") ? ", " : ": ", cause);
      }
      files.add(path, std::move(file));
    }
    settle_types(options.decimal);
    drop_empty_columns();
  }

  Cells cells(const Row& row, std::string_view text) const override {
    const Sheet& sheet = sheets_[row.file];
    Cells written = split_row(text, sheet.dialect);
    written.resize(sheet.width);
    Cells found;
    found.reserve(sheet.places.size());
    for (const std::size_t place : sheet.places) {
      found.push_back(std::move(written[place]));
    }
    return found;
  }

  std::vector<Field::Value> values(const Row& row, std::string_view text,
                                   const std::vector<std::size_t>& wanted) const override {
    const Cells found = cells(row, text);
    return list_of(wanted, [&](std::size_t column) {
      return value_of_cell(found[column], columns[column].type);
    });
  }

 private:
  /// A TSV is read with quoting, as spreadsheets write it, unless only the reading without fits.
  void add_file(const fs::path& path, const File& file, const FirstRows& first,
                std::optional<bool> is_headed, NamedFiles& named) {
    const auto before = std::tuple(columns, surveys_, rows.size());
    try {
      add_sheet(path, file, first, find_table_start(first, is_headed, named));
    } catch (const DataError&) {
      const bool may_lack_quoting = first.dialect.delimiter == '\t' && first.dialect.has_quotes;
      const auto plain = may_lack_quoting ? split_without_quoting(file) : std::nullopt;
      if (!plain) {
        throw;
      }
      std::size_t row_count = 0;
      std::tie(columns, surveys_, row_count) = before;
      rows.resize(row_count);
      add_sheet(path, file, *plain, find_table_start(*plain, is_headed, named));
    }
  }

  void add_sheet(const fs::path& path, const File& file, const FirstRows& first,
                 const TableStart& start) {
    Sheet sheet = sheet_of(first, start);
    match_columns(sheet);
    const std::int64_t last_title = start.data == 0 ? 0 : first.rows[start.data - 1].line;
    for_each_text_row(file, sheet.dialect, [&](const TextRow& row) {
      if (row.line <= last_title || sheet.passes_over(row) || is_above(row, first)) {
        return true;
      }
      if (is_total(row.cells, sheet)) {
        note_passed_over(concat(path.filename().string(), ", line ", row.line, ": the totals"));
        return true;
      }
      sheet.check_width(row.cells);
      for (std::size_t column = 0; column < columns.size(); ++column) {
        const std::size_t place = sheet.places[column];
        surveys_[column].add(place < row.cells.size() ? std::string_view(row.cells[place]) : "",
                             std::ssize(rows));
      }
      add_row(sheets_.size(), row.offset, row.size, row.line);
      return true;
    });
    if (sheets_.empty()) {
      note_layout(path, first, start);
    }
    sheets_.push_back(std::move(sheet));
  }

  /// Whether a row says that it has the totals, and does have that of some column.
  bool is_total(const Cells& cells, const Sheet& sheet) const {
    constexpr std::size_t max_word_size = 16;
    if (cells[0].size() > max_word_size || rows.size() < 2 ||
        !contains(std::array{"total", "totals", "total:", "grandtotal", "sum"},
                  plain_name(cells[0]))) {
      return false;
    }
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const std::size_t place = sheet.places[column];
      if (place < cells.size() && surveys_[column].adds_up_to(cells[place])) {
        return true;
      }
    }
    return false;
  }

  /// Whether it is one of the remarks with which a file starts.
  static bool is_above(const TextRow& row, const FirstRows& first) {
    return row.is_remark && (first.rows.empty() || row.line < first.rows[0].line);
  }

  void match_columns(Sheet& sheet) {
    const std::vector<std::string> own = sheet.names();
    if (sheets_.empty()) {
      columns = list_of(own, [](const std::string& name) { return Column{name}; });
      surveys_.assign(own.size(), {});
      has_header = !sheet.header.empty();
    }
    std::map<std::string_view, std::size_t> places;
    for (const std::string& name : own) {
      places.emplace(name, places.size());
    }
    for (const Column& column : columns) {
      if (own.size() != columns.size() || !places.contains(column.name)) {
        throw DataError("expected the columns ", quoted_list(names()), " of ",
                        files.path(0).string(), ", got ", quoted_list(own),
                        "; open each table by itself");
      }
      sheet.places.push_back(places[column.name]);
    }
  }

  /// A column in which either mark fits has that of the others. Without any, "1.234" is a fraction,
  /// except between semicolons, which spreadsheets write where the comma is the decimal mark.
  void settle_types(const std::string& decimal) {
    std::set<char> marks(decimal.begin(), decimal.end());
    for (const ColumnSurvey& survey : surveys_) {
      if (const std::optional<char> mark = survey.evident_decimal(); mark && decimal.empty()) {
        marks.insert(*mark);
      }
    }
    const char usual = marks.size() == 1 ? *marks.begin() : '.';
    for (std::size_t index = 0; index < columns.size(); ++index) {
      const ColumnSurvey& survey = surveys_[index];
      Column& column = columns[index];
      column.type =
          survey.type_with(decimal.empty() ? survey.evident_decimal().value_or(usual) : usual);
      const std::optional<ColumnSurvey::Cell> cell = survey.ambiguous_cell();
      if (cell && marks.size() != 1 &&
          (cell->text.find(',') != std::string::npos || sheets_[0].dialect.delimiter == ';')) {
        column.type.doubt = concat(place(rows[cell->row]), ": '", cell->text, "' in the column '",
                                   column.name, "' may have a decimal mark or a thousands ",
                                   R"(separator; say which with decimal="." or decimal=",")");
      }
      if (const auto& stray = survey.stray_cell()) {
        note_reason(concat("the column '", column.name, "' is text, since line ",
                           rows[stray->row].number, " has '", stray->text, "'"));
      }
    }
  }

  /// Those that a spreadsheet writes beside its table.
  void drop_empty_columns() {
    std::size_t kept = 0;
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (!surveys_[column].is_empty() || sheets_[0].is_named(sheets_[0].places[column])) {
        std::swap(columns[kept], columns[column]);
        for (Sheet& sheet : sheets_) {
          std::swap(sheet.places[kept], sheet.places[column]);
        }
        ++kept;
      }
    }
    columns.resize(kept);
    for (Sheet& sheet : sheets_) {
      sheet.places.resize(kept);
    }
  }

  std::vector<Sheet> sheets_;
  std::vector<ColumnSurvey> surveys_;
};

}  // namespace

std::unique_ptr<Table> read_delimited(const std::vector<fs::path>& paths,
                                      const OpenOptions& options, bool is_list) {
  return std::make_unique<DelimitedTable>(paths, options, is_list);
}

}  // namespace stoker
