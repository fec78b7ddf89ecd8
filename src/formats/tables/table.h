#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/records/records.h"
#include "formats/tables/cell_values.h"
#include "formats/tables/cells.h"
#include "stoker/formats/open.h"

namespace stoker {

/// Joins the entries of a list in `Table::cells`.
inline constexpr std::string_view list_entry_mark = "\x1F";

/// Rows with typed columns, in one file or several. Only where each row lies is kept in memory.
/// Once it is made, many threads may read it at once.
class Table {
 public:
  struct Column {
    std::string name;
    ColumnType type = {};
  };

  struct Row {
    std::uint64_t offset;
    std::uint32_t size;
    std::uint32_t file;
    /// Its line, or its place in a JSON list. From 1.
    std::int64_t number;
  };

  virtual ~Table() = default;

  /// A cell for each column, as text.
  virtual Cells cells(const Row& row, std::string_view text) const = 0;
  /// The typed values of some columns.
  virtual std::vector<Field::Value> values(const Row& row, std::string_view text,
                                           const std::vector<std::size_t>& wanted) const = 0;

  /// "a.csv, line 7"
  std::string place(const Row& row) const;
  /// What errors call all of it.
  std::string place() const;
  std::vector<std::string> names() const;
  Array read(const Row& row) const { return files.read({row.file, row.offset, row.size}); }
  /// Visits the rows in their order. Errors name the row.
  void for_each_row(const std::function<void(const Row&, Cells&)>& visit) const;

  std::vector<Column> columns;
  std::vector<Row> rows;
  DataFiles files;
  bool has_header = true;
  /// False if its rows are the entries of a JSON list.
  bool has_lines = true;

 protected:
  void add_row(std::size_t file, std::uint64_t offset, std::uint64_t size, std::int64_t number);
};

/// CSV, TSV and the like, whose files must all have the same columns. With `is_list`, cells may
/// also stand between spaces.
std::unique_ptr<Table> read_delimited(const std::vector<fs::path>& paths,
                                      const OpenOptions& options, bool is_list);

/// A JSON object on each line, or a JSON list of objects.
std::unique_ptr<Table> read_json_rows(const std::vector<fs::path>& paths,
                                      const OpenOptions& options);

}  // namespace stoker
