#include "formats/columns/table_labels.h"

#include <algorithm>
#include <map>

#include "base/encoding/text.h"
#include "data/labels.h"

namespace stoker {

bool TableLabels::are_classes(const Table& table, const ColumnRoles& roles,
                              const OpenOptions& options) {
  return roles.label.size() == 1 &&
         (!table.columns[roles.label[0]].type.has_fractions || !options.label_delimiter.empty() ||
          !options.classes.empty() || (!table.has_header && !roles.is_label_chosen));
}

void TableLabels::add(const Table::Row& row, const Cells& cells) {
  cells_.add(cells[roles_.label[0]], [&] { return table_.place(row); });
  if (roles_.class_names) {
    named_cells_.emplace(cells_.of_rows.back(), trim(cells[*roles_.class_names]));
  }
}

void TableLabels::add_classes_of(const Table& other) {
  const std::vector<std::string> names = other.names();
  const std::size_t place = std::ranges::find(names, column().name) - names.begin();
  // Without a header, the labels' place in a list may be that of the paths in one that has none.
  if (place == names.size() || (!table_.has_header && names.size() != table_.columns.size())) {
    return;
  }
  other.for_each_row([&](const Table::Row& row, const Cells& cells) {
    if (!is_missing(cells[place])) {
      cells_.add(cells[place], [&] { return other.place(row); });
    }
  });
}

LabelCodes TableLabels::code() const {
  const bool is_list = column().type.values == ColumnType::list;
  const LabelRules rules{options_.classes,
                         is_list ? std::string(list_entry_mark) : options_.label_delimiter,
                         table_.has_header || roles_.is_label_chosen};
  return code_labels(cells_.distinct, rules, [&](std::size_t cell) { return cells_.places[cell]; });
}

std::vector<std::string> TableLabels::names_of_numbers(const LabelCodes& codes) const {
  constexpr std::int64_t max_label = 1 << 20;
  std::map<std::int64_t, std::string> names;
  std::map<std::string, std::int64_t> numbers;
  bool agree = true;
  for (const auto& [cell, name] : named_cells_) {
    for (const std::int64_t label : codes.labels[cell]) {
      agree = agree && label >= 0 && label < max_label && !name.empty() &&
              names.emplace(label, name).first->second == name &&
              numbers.emplace(name, label).first->second == label;
    }
  }
  if (!agree && roles_.are_names_a_rival && roles_.class_names) {
    throw DataError(table_.place(), ": its label could be '", column().name, "' or '",
                    table_.columns[*roles_.class_names].name, "', which disagree; choose one, as ",
                    "in label=\"", column().name, "\"");
  }
  std::vector<std::string> classes;
  for (std::int64_t label = 0; agree && !names.empty() && label <= names.rbegin()->first; ++label) {
    classes.push_back(names.contains(label) ? names[label] : unused_class(label));
  }
  return classes;
}

}  // namespace stoker
