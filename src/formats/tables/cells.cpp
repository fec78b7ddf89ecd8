#include "formats/tables/cells.h"

#include <csv.h>

#include <algorithm>

#include "base/encoding/text.h"
#include "formats/files/media.h"
#include "formats/text/text_file.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Far more than any cell of a table, and little enough that a stray quote is found quickly.
constexpr std::uint64_t max_quoted_bytes = std::uint64_t{64} << 20;

/// Puts lines together into rows. A line break in a cell becomes "\n", whatever the file has.
class RowParser {
 public:
  RowParser(const Dialect& dialect, Cells& cells) : dialect_(dialect), cells_(cells) { restart(); }
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;
  ~RowParser() { csv_free(&parser_); }

  bool is_in_cell() const { return is_in_cell_; }

  void add_line(std::string_view line) {
    const bool is_first = !is_in_cell_;
    if (is_first) {
      cells_.clear();
    }
    if (!feed(line)) {
      // A name such as 5"nail.png may hold a quotation mark. A TSV that has one has no quoting.
      if (!is_first || dialect_.delimiter == '\t') {
        throw_unclosed();
      }
      read_loosely(line);
    } else if (dialect_.delimiter == ' ') {
      finish();
    } else if (!is_first || !trim(line).empty()) {
      is_in_cell_ = true;
      feed("\n");
    }
    if (dialect_.joins_path && cells_.size() > 2 && medium_by_name(cells_[cells_.size() - 2])) {
      const std::string_view words = trim(line);
      cells_ = {std::string(trim(words.substr(0, words.find_last_of(" \t")))), cells_.back()};
    }
  }

  [[noreturn]] static void throw_unclosed() {
    throw DataError("a quotation mark is not closed at the end of its cell; within quotes, write ",
                    "it twice");
  }

 private:
  static void end_cell(void* text, std::size_t size, void* self) {
    static_cast<RowParser*>(self)->cells_.emplace_back(static_cast<const char*>(text), size);
  }
  static void end_row(int /*letter*/, void* self) {
    static_cast<RowParser*>(self)->is_in_cell_ = false;
  }

  void restart() {
    constexpr std::size_t growth = 1 << 14;
    csv_free(&parser_);
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_blk_size(&parser_, growth);
    csv_set_quote(&parser_, dialect_.has_quotes ? '"' : '\0');
    csv_set_delim(&parser_, dialect_.delimiter == ' ' ? '\n' : dialect_.delimiter);
    if (dialect_.delimiter == ' ') {
      // Each cell is then a row to libcsv, which passes over empty rows but not over empty cells.
      csv_set_term_func(&parser_,
                        [](unsigned char byte) -> int { return byte == ' ' || byte == '\t'; });
    }
  }

  bool feed(std::string_view text) {
    return csv_parse(&parser_, text.data(), text.size(), end_cell, end_row, this) == text.size();
  }

  void finish() {
    if (csv_fini(&parser_, end_cell, end_row, this) != 0) {
      throw_unclosed();
    }
  }

  void read_loosely(std::string_view line) {
    restart();
    cells_.clear();
    csv_set_opts(&parser_, 0);
    feed(line);
    csv_set_opts(&parser_, CSV_STRICT | CSV_STRICT_FINI);
    finish();
  }

  Dialect dialect_;
  Cells& cells_;
  csv_parser parser_{};
  bool is_in_cell_ = false;
};

/// Old files end in a Ctrl-Z.
bool is_blank_cell(const std::string& cell) { return trim(cell).empty() || cell == "\x1A"; }

/// Two stray quotes in a TSV without quoting would make one cell of all the rows between them.
bool swallows_rows(const TextRow& row, const Dialect& dialect) {
  return dialect.delimiter == '\t' && std::ranges::any_of(row.cells, [](const std::string& cell) {
           return cell.find('\n') != std::string::npos && cell.find('\t') != std::string::npos;
         });
}

void parse_row_line(RowParser& parser, const TextRow& row, std::string_view line) {
  check_text_line(line);
  if (parser.is_in_cell() && row.size > max_quoted_bytes) {
    RowParser::throw_unclosed();
  }
  // A remark is free text, whose quotes need not be closed.
  const bool is_free = row.is_remark && std::ranges::count(line, '"') % 2 == 1;
  parser.add_line(is_free ? "#" : line);
}

}  // namespace

void for_each_text_row(const File& file, const Dialect& dialect,
                       const std::function<bool(const TextRow&)>& visit) {
  TextRow row;
  RowParser parser(dialect, row.cells);
  const auto add = [&](const TextLine& line) {
    if (!parser.is_in_cell()) {
      row.line = line.number;
      row.offset = line.offset;
      row.is_remark = trim(line.text).starts_with("# ");
    }
    row.size = line.offset + line.text.size() - row.offset;
    parse_row_line(parser, row, line.text);
    if (parser.is_in_cell()) {
      return true;
    }
    if (line.number > row.line && swallows_rows(row, dialect)) {
      RowParser::throw_unclosed();
    }
    const bool is_blank = std::ranges::all_of(row.cells, is_blank_cell);
    const bool goes_on = is_blank || visit(row);
    row.follows_gap = is_blank;
    return goes_on;
  };
  try {
    for_each_line(file, add);
    if (parser.is_in_cell()) {
      RowParser::throw_unclosed();
    }
  } catch (DataError& error) {
    error.add_place(concat("line ", row.line));
    throw;
  }
}

Cells split_row(std::string_view text, const Dialect& dialect) {
  Cells cells;
  RowParser parser(dialect, cells);
  for (const std::string_view line : split_lines(text)) {
    parser.add_line(line);
  }
  return cells;
}

std::size_t filled_size(const Cells& cells) {
  return std::find_if_not(cells.rbegin(), cells.rend(), is_blank_cell).base() - cells.begin();
}

std::string csv_cell(std::string_view text) {
  const bool is_formula = text.substr(0, 1).find_first_of("=+-@\t\r") == 0;
  const std::string safe = concat(is_formula ? "'" : "", text);
  std::string cell(csv_write(nullptr, 0, safe.data(), safe.size()), '\0');
  csv_write(cell.data(), cell.size(), safe.data(), safe.size());
  return cell;
}

}  // namespace stoker
