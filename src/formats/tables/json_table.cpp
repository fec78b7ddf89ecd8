// JSON objects as rows. A corpus is too large to parse when it is opened, so the columns and their
// types are learned from rows that are spread over it, and each row is checked when it is read.
#include <cmath>
#include <unordered_map>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/numbers.h"
#include "base/threads/host.h"
#include "formats/coco/json_scanner.h"
#include "formats/records/item_fields.h"
#include "formats/size_limits.h"
#include "formats/tables/json_item.h"
#include "formats/tables/table.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

constexpr std::uint64_t surveyed_bytes = std::uint64_t{32} << 20;

/// The values that a key has been seen with.
struct JsonSurvey {
  std::int64_t count = 0;
  bool has_whole = false;
  bool has_real = false;
  bool has_fractions = false;
  bool has_long_numbers = false;
  bool has_truth = false;
  bool has_text = false;
  bool has_lists = false;
  /// Whether some list holds anything but numbers.
  bool has_other_lists = false;
  /// What an empty list stands for, such as no boxes.
  ArrayType empty = {DType::int64, {0}};

  void add(const Item& item) {
    ++count;
    if (const auto* whole = item.as<std::int64_t>()) {
      has_whole = true;
      has_long_numbers |= std::abs(static_cast<double>(*whole)) >= 0x1p53;
    } else if (const auto* real = item.as<double>()) {
      has_real = true;
      has_fractions |= *real != std::floor(*real);
    } else if (const auto* list = item.as<Item::List>()) {
      has_lists = true;
      add_list(*list);
    } else {
      (item.as<bool>() != nullptr ? has_truth : has_text) = true;
    }
  }

  void add_list(const Item::List& list) {
    if (list.empty() || has_other_lists) {
      return;
    }
    try {
      const Field field = list_field("", list);
      const auto* array = std::get_if<Array>(&field.value);
      has_other_lists = field.kind != Kind::array;
      if (array != nullptr && (empty.dtype != DType::float64 || is_floating(array->dtype()))) {
        empty = array->type().row().stacked(0);
      }
    } catch (const DataError&) {
      has_other_lists = true;
    }
  }

  ColumnType type(std::int64_t rows) const {
    const bool has_numbers = has_whole || has_real;
    if (has_lists) {
      return {has_text || has_numbers || has_truth ? ColumnType::text : ColumnType::list};
    }
    if (has_text || has_truth == has_numbers) {
      return {};
    }
    if (has_real || count < rows) {
      return {has_long_numbers && !has_real ? ColumnType::text : ColumnType::real, '.',
              has_fractions};
    }
    return {has_truth ? ColumnType::truth : ColumnType::whole};
  }
};

std::string cell_of_item(const Item& item) {
  const auto* string = item.as<Item::String>();
  return string == nullptr ? json_text_of(item) : string->contents;
}

Array number_of_item(const Item* item, ColumnType::Values values) {
  if (item == nullptr) {
    return Array::scalar(std::nan(""));
  }
  if (item->as<Item::String>() != nullptr || item->as<Item::List>() != nullptr) {
    throw DataError("expected a number, as other rows have, got ",
                    json_text_of(*item).substr(0, 40));
  }
  const Array number = array_of_item(*item);
  return values == ColumnType::real ? converted<double>(number) : number;
}

Field::Value list_of_item(const Item* item, const JsonSurvey& survey) {
  if (survey.has_other_lists) {
    return item == nullptr ? "[]" : json_text_of(*item);
  }
  const auto* list = item == nullptr ? nullptr : item->as<Item::List>();
  if (item == nullptr || (list != nullptr && list->empty())) {
    return Array(survey.empty);
  }
  Field field = list == nullptr ? Field("", std::string()) : list_field("", *list);
  if (field.kind != Kind::array) {
    throw DataError("expected a list of numbers, as other rows have, got ",
                    json_text_of(*item).substr(0, 40));
  }
  const auto* array = std::get_if<Array>(&field.value);
  return array != nullptr && is_floating(survey.empty.dtype) ? converted<double>(*array)
                                                             : std::move(field.value);
}

class JsonTable final : public Table {
 public:
  JsonTable(const std::vector<fs::path>& paths, const OpenOptions& options)
      : refuses_new_keys_(options.fields.empty()) {
    for (const fs::path& path : paths) {
      std::unique_ptr<File> file = open_text(path, options.encoding);
      with_place(path.string(), [&] { find_rows(*file); });
      files.add(path, std::move(file));
    }
    learn_columns();
  }

  Cells cells(const Row& /*row*/, std::string_view text) const override {
    const Item record = parse(text);
    return list_of(by_column(record), [](const Item* item) {
      const auto* list = item == nullptr ? nullptr : item->as<Item::List>();
      if (list != nullptr) {
        return join(list_of(*list, cell_of_item), list_entry_mark);
      }
      return item == nullptr ? "" : cell_of_item(*item);
    });
  }

  std::vector<Field::Value> values(const Row& /*row*/, std::string_view text,
                                   const std::vector<std::size_t>& wanted) const override {
    const Item record = parse(text);
    const std::vector<const Item*> items = by_column(record);
    return list_of(wanted, [&](std::size_t column) {
      try {
        return value_of(items[column], column);
      } catch (DataError& error) {
        error.add_place(concat("key '", columns[column].name, "'"));
        throw;
      }
    });
  }

 private:
  void find_rows(const File& file) {
    const std::string start = read_piece(file, 0, std::min<std::uint64_t>(file.size(), 256));
    if (trim(without_utf8_mark(start)).starts_with('[')) {
      find_list_entries(file);
      return;
    }
    for_each_line(file, [&](const TextLine& line) {
      if (!trim(line.text).empty()) {
        add_row(files.count(), line.offset, line.text.size(), line.number);
      }
      return true;
    });
  }

  void find_list_entries(const File& file) {
    has_lines = false;
    JsonScanner scanner(file);
    std::int64_t number = 0;
    scanner.for_each_element([&] {
      const std::uint64_t start = scanner.offset();
      scanner.skip();
      add_row(files.count(), start, scanner.offset() - start, ++number);
    });
    if (scanner.peek() != '\0') {
      throw DataError("expected an object on each line, or one list of objects, got several ",
                      "lists; to read its lines, set the format to 'text'");
    }
  }

  static Item parse(std::string_view text) {
    check_text_line(text);
    Item record = parse_json_item(text);
    if (record.as<Item::Map>() == nullptr) {
      throw DataError("expected a JSON object, got ", printable(text.substr(0, 40)),
                      "; to read its lines, set the format to 'text'");
    }
    return record;
  }

  /// A damaged row is reported when it is read, so that `skip_bad` can leave it out.
  void learn_columns() {
    const std::uint64_t bytes =
        sum_of(rows, [](const Row& row) { return std::uint64_t{row.size}; });
    std::exception_ptr first_error;
    std::int64_t surveyed = 0;
    for (std::size_t index = 0; index < rows.size(); index += divide_up(bytes, surveyed_bytes)) {
      check_interrupt();
      try {
        survey(text_of(read(rows[index]).bytes()));
        ++surveyed;
      } catch (DataError& error) {
        error.add_place(place(rows[index]));
        first_error = first_error ? first_error : std::current_exception();
      }
    }
    if (columns.empty() && first_error) {
      std::rethrow_exception(first_error);
    }
    for (std::size_t column = 0; column < columns.size(); ++column) {
      columns[column].type = surveys_[column].type(surveyed);
    }
  }

  void survey(std::string_view text) {
    const Item record = parse(text);
    for (const auto& [name, item] : flat_values(record)) {
      if (!places_.contains(name)) {
        check_count(columns.size() + 1, max_record_fields, "different keys");
        places_.emplace(name, columns.size());
        columns.push_back({name});
        surveys_.emplace_back();
      }
      surveys_[places_[name]].add(*item);
    }
  }

  /// Null where the record lacks the key, or has null.
  std::vector<const Item*> by_column(const Item& record) const {
    std::vector<const Item*> items(columns.size());
    for (const auto& [name, item] : flat_values(record)) {
      const auto place = places_.find(name);
      if (place == places_.end() && refuses_new_keys_) {
        throw DataError("the key '", name, "' is so rare that it is not among the columns ",
                        quoted_list(names()), "; pick those to read in the option 'fields'");
      }
      if (place != places_.end() && std::exchange(items[place->second], item) != nullptr) {
        throw DataError("two values are named '", name, "'");
      }
    }
    return items;
  }

  Field::Value value_of(const Item* item, std::size_t column) const {
    const ColumnType::Values values = columns[column].type.values;
    if (values == ColumnType::text) {
      return item == nullptr ? "" : cell_of_item(*item);
    }
    return values == ColumnType::list ? list_of_item(item, surveys_[column])
                                      : number_of_item(item, values);
  }

  bool refuses_new_keys_;
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<JsonSurvey> surveys_;
};

}  // namespace

std::unique_ptr<Table> read_json_rows(const std::vector<fs::path>& paths,
                                      const OpenOptions& options) {
  return std::make_unique<JsonTable>(paths, options);
}

}  // namespace stoker
