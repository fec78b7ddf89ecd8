#include "formats/columns/table_flow.h"

#include <algorithm>
#include <map>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/columns/column_cells.h"
#include "formats/columns/column_names.h"
#include "formats/columns/row_files.h"
#include "formats/columns/table_labels.h"
#include "formats/columns/table_source.h"
#include "formats/files/shard_names.h"
#include "formats/findings.h"
#include "formats/registry.h"

namespace stoker {
namespace {

class FlowMaker {
 public:
  FlowMaker(const TableFiles& source, const ReadTable& read, const OpenOptions& options)
      : source_(source), read_(read), options_(options), table_(read(source.paths)) {
    if (table_->rows.empty() || table_->columns.empty()) {
      throw DataError(table_->place(), ": the table has no rows",
                      table_->has_header && !table_->columns.empty()
                          ? " below its header; pass header=False if that is one"
                          : "");
    }
    NamedFiles files(options.root.empty() ? source.paths[0].parent_path() : options.root);
    roles_ = find_roles(*table_, options, files);
    std::ranges::copy_if(roles_.fields, std::back_inserter(file_roles_), &FieldRole::reads_files);
    check_roles();
    if (TableLabels::are_classes(*table_, roles_, options)) {
      labels_.emplace(*table_, roles_, options);
    }
  }

  DataFlow make() {
    gather_cells();
    keep_rows_of_split();
    TableSource::Contents contents{.split = options_.split};
    if (labels_) {
      code_classes(*labels_, contents);
    } else if (roles_.label.size() > 1) {
      contents.classes = list_of(roles_.label, [&](auto one) { return table_->columns[one].name; });
    }
    std::vector<LooseFiles::Contents> files;
    for (const FieldRole& role : file_roles_) {
      files.push_back(find_row_files(*table_, role, paths_[files.size()], is_kept_, options_.root));
    }
    if (!files.empty()) {
      auto list = std::make_shared<LooseFiles>(as_plain_list(files, contents), file_roles_[0].name);
      if (is_plain_list(contents)) {
        return DataFlow(std::move(list));
      }
      contents.list_fingerprint = list->fingerprint();
    }
    for (LooseFiles::Contents& column : files) {
      contents.files.push_back(std::make_shared<LooseFiles>(std::move(column)));
    }
    contents.roles = std::move(roles_);
    contents.table = std::move(table_);
    return flow_over<TableSource>(std::move(contents));
  }

 private:
  void check_roles() const {
    const std::string place = table_->place();
    if (file_roles_.empty() && options_.fields.empty() && !options_.root.empty()) {
      throw DataError(place, ": its first rows name no image, audio or .npy file in ",
                      options_.root.string());
    }
    if (file_roles_.empty() && options_.fields.empty() && source_.is_list) {
      throw DataError(place, ": this looks like a list, but its first lines name no image, audio ",
                      "or .npy file; name their folder in the option 'root', or set the format to ",
                      "'table' for its columns or to 'text' for its lines");
    }
    if (roles_.label.empty() && !(options_.classes.empty() && options_.label_delimiter.empty())) {
      throw UsageError(place, ": no column is the label; name one of ",
                       quoted_list(table_->names()), " in the option 'label'");
    }
    const auto columns = list_of(roles_.label, [&](std::size_t column) {
      const auto& [name, type] = table_->columns[column];
      return std::pair(name, type.is_numeric() || type.values == ColumnType::truth);
    });
    with_place(place, [&] { check_label_columns(columns, options_.label_delimiter); });
  }

  /// One pass, for all that has to be known of every row.
  void gather_cells() {
    for (std::size_t column = 0; column < table_->columns.size(); ++column) {
      const auto& [name, type] = table_->columns[column];
      if (may_name_splits(name) && !type.has_fractions && type.values != ColumnType::list &&
          !(roles_.is_label_chosen && contains(roles_.label, column))) {
        splits_[column];
      }
    }
    paths_.resize(file_roles_.size());
    if (splits_.empty() && paths_.empty() && !labels_) {
      return;
    }
    table_->for_each_row([&](const Table::Row& row, const Cells& cells) {
      for (auto& [column, splits] : splits_) {
        splits.add(lower_case(trim(cells[column])), [] { return std::string(); });
      }
      for (std::size_t field = 0; field < paths_.size(); ++field) {
        paths_[field].add({cells[file_roles_[field].column]});
      }
      if (labels_) {
        labels_->add(row, cells);
      }
    });
  }

  void keep_rows_of_split() {
    const std::string wanted = lower_case(options_.split);
    is_kept_.assign(table_->rows.size(), true);
    for (const auto& [column, cells] : splits_) {
      const std::string& name = table_->columns[column].name;
      std::vector<std::string> splits = list_of(cells.distinct, &LabelCell::text);
      std::ranges::sort(splits);
      if (!are_splits(name, splits) || (source_.is_split_chosen && !find_split(splits, wanted))) {
        continue;
      }
      const std::string split =
          choose_split(concat(table_->place(), ", column '", name, "'"), splits, wanted);
      std::size_t row = 0;
      for (const std::uint32_t cell : cells.of_rows) {
        is_kept_[row++] = cells.distinct[cell].text == split;
      }
      keep(table_->rows);
      return;
    }
    refuse_option("split", !wanted.empty() && !source_.is_split_chosen,
                  concat(table_->place(), ", which has no splits"));
  }

  template <typename T>
  void keep(std::vector<T>& of_rows) const {
    std::size_t kept = 0;
    for (std::size_t row = 0; row < of_rows.size(); ++row) {
      of_rows[kept] = of_rows[row];
      kept += is_kept_[row] ? 1 : 0;
    }
    of_rows.resize(kept);
  }

  void code_classes(TableLabels& labels, TableSource::Contents& contents) {
    contents.label_cells = labels.cells_of_rows();
    keep(contents.label_cells);
    LabelCodes& codes = contents.codes = labels.code();
    const auto is_absent = [&](std::uint32_t cell) { return codes.labels[cell].empty(); };
    // As in the test split of a competition.
    if (std::ranges::all_of(contents.label_cells, is_absent) && options_.fields.empty()) {
      std::erase_if(roles_.fields, [](const auto& one) { return one.origin == FieldRole::label; });
      contents = {.split = options_.split};
      return;
    }
    const auto missing = std::ranges::find_if(contents.label_cells, is_absent);
    if (missing != contents.label_cells.end() && !codes.is_multi_label) {
      throw DataError(table_->place(table_->rows[missing - contents.label_cells.begin()]),
                      ": the label is missing; remove such rows, or read the column as it stands, ",
                      "as in fields=[\"value=", table_->columns[roles_.label[0]].name, "\", ...]");
    }
    if (!codes.classes.empty() && options_.classes.empty() && !source_.other_splits.empty()) {
      for (const fs::path& path : source_.other_splits) {
        labels.add_classes_of(*without_findings([&] { return read_({path}); }));
      }
      codes = labels.code();
    }
    contents.classes = codes.classes.empty() ? labels.names_of_numbers(codes) : codes.classes;
  }

  static bool has_single_labels(const TableSource::Contents& contents) {
    return !contents.label_cells.empty() && !contents.codes.is_multi_label;
  }

  /// The first files, with the labels or else the masks.
  static LooseFiles::Contents as_plain_list(const std::vector<LooseFiles::Contents>& files,
                                            const TableSource::Contents& contents) {
    LooseFiles::Contents list = files[0];
    if (has_single_labels(contents)) {
      list.extra = LooseFiles::Extra::label;
      list.classes = contents.codes.classes;
      list.files = {};
      auto cell = contents.label_cells.begin();
      files[0].files.for_each([&](const ListedFile& file) {
        list.files.add({file.path, contents.codes.labels[*cell++][0], file.line});
      });
    } else if (files.size() > 1 && files[1].kind == Kind::mask) {
      list.extra = LooseFiles::Extra::mask;
      list.masks = files[1].files;
      list.mask_root = files[1].root;
    }
    return list;
  }

  /// Whether that is all there is to its samples, so that the table need not be kept.
  bool is_plain_list(const TableSource::Contents& contents) const {
    const std::vector<FieldRole>& fields = roles_.fields;
    const FieldRole& first = fields[0];
    const bool has_usual_name =
        first.files.medium == Medium::array || first.name == field_of(first.files.medium);
    if (source_.paths.size() > 1 || !table_->has_lines || first.origin != FieldRole::file ||
        !has_usual_name || fields.size() > 2) {
      return false;
    }
    return fields.size() == 1 ||
           (fields[1].origin == FieldRole::mask && fields[1].name == "mask") ||
           (has_single_labels(contents) && contents.classes == contents.codes.classes);
  }

  const TableFiles& source_;
  const ReadTable& read_;
  const OpenOptions& options_;
  std::unique_ptr<Table> table_;
  ColumnRoles roles_;
  std::vector<FieldRole> file_roles_;
  /// For each of those, the cells of all rows.
  std::vector<FileList> paths_;
  std::map<std::size_t, ColumnCells> splits_;
  std::optional<TableLabels> labels_;
  std::vector<bool> is_kept_;
};

}  // namespace

DataFlow flow_over_table(const TableFiles& source, const ReadTable& read,
                         const OpenOptions& options) {
  return FlowMaker(source, read, options).make();
}

}  // namespace stoker
