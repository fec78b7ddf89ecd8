#include "formats/records/naming.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/values/elements.h"
#include "formats/records/foreign_fields.h"
#include "formats/size_limits.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

// More than one, so that a damaged record does not decide what all the others are.
constexpr std::int64_t probed_records = 4;
constexpr std::int64_t probed_for_lists = 1000;

/// Strings and flat uint8 arrays can hold a file.
std::optional<std::string_view> file_in(const Item& item) {
  if (const auto* string = item.as<Item::String>()) {
    return string->contents;
  }
  const Array* array = item.array();
  if (array != nullptr && array->dtype() == DType::uint8 && array->shape().rank() == 1) {
    return text_of(array->bytes());
  }
  return std::nullopt;
}

bool is_image_file(const Item& item) { return starts_as_image(file_in(item).value_or("")); }

bool is_image(const Item& item) {
  const Array* array = item.array();
  if (array == nullptr || array->shape().rank() < 2) {
    return is_image_file(item);
  }
  const Shape& shape = array->shape();
  return array->dtype() == DType::uint8 &&
         (shape.rank() == 2 || (shape.rank() == 3 && shape[2] <= 4));
}

bool is_whole_number(const Item& item) {
  const Array* array = item.array();
  return item.as<std::int64_t>() != nullptr ||
         (array != nullptr && array->shape().rank() == 0 && array->dtype() != DType::boolean &&
          !is_floating(array->dtype()));
}

std::span<const Item> components_of(const Item& record) {
  const auto* list = record.as<Item::List>();
  return list == nullptr ? std::span(&record, 1) : std::span(*list);
}

std::vector<std::string> usual_names(std::span<const Item> components) {
  const bool has_label = std::ranges::count_if(components, is_whole_number) == 1;
  const auto image = std::ranges::find_if(components, is_image);
  std::vector<std::string> names;
  for (auto at = components.begin(); at != components.end(); ++at) {
    if (at == image) {
      names.emplace_back("image");
    } else {
      names.push_back(has_label && is_whole_number(*at) ? "label" : concat("field_", names.size()));
    }
  }
  return names;
}

using Values = std::vector<std::pair<std::string, const Item*>>;

std::string key_text(const Item& key) {
  if (const auto* number = key.as<std::int64_t>()) {
    return std::to_string(*number);
  }
  if (const auto* string = key.as<Item::String>()) {
    return string->contents;
  }
  throw DataError("expected the keys of a map to be text or whole numbers");
}

/// The values of an inner map are named "outer.inner", and None is left out.
void flatten(const std::string& name, const Item& item, Values& values) {  // NOLINT(*-no-recursion)
  if (const auto* map = item.as<Item::Map>()) {
    for (std::size_t at = 0; at < map->entries.size(); at += 2) {
      flatten((name.empty() ? "" : name + ".") + key_text(map->entries[at]), map->entries[at + 1],
              values);
    }
  } else if (item.as<std::monostate>() == nullptr) {
    values.emplace_back(name, &item);
  }
  check_count(values.size(), max_record_fields, "fields in a record");
}

bool have_one_type(const std::vector<Array>& rows) {
  return std::ranges::all_of(rows, [&](const Array& row) { return row.type() == rows[0].type(); });
}

Array to_array(const Item& item);

/// Whole numbers among fractions become float64 too, as in NumPy.
std::vector<Array> rows_of(const Item::List& list) {  // NOLINT(*-no-recursion)
  std::vector<Array> rows = list_of(list, to_array);
  if (std::ranges::count(rows, DType::float64, &Array::dtype) > 0) {
    for (Array& row : rows) {
      row = row.dtype() == DType::int64 ? converted<double>(row) : row;
    }
  }
  return rows;
}

Array stack(const std::vector<Array>& rows) {
  if (rows.empty()) {
    return Array({DType::int64, {0}});
  }
  if (!have_one_type(rows)) {
    throw DataError("the rows of an inner list differ in type or length");
  }
  Array result({rows[0].dtype(), rows[0].shape().stacked(std::ssize(rows))});
  std::uint8_t* output = result.data();
  for (const Array& row : rows) {
    output = std::ranges::copy(row.bytes(), output).out;
  }
  return result;
}

Array to_array(const Item& item) {  // NOLINT(*-no-recursion)
  if (const auto* list = item.as<Item::List>()) {
    return stack(rows_of(*list));
  }
  if (const auto* whole = item.as<std::int64_t>()) {
    return Array::scalar(*whole);
  }
  if (const auto* fraction = item.as<double>()) {
    return Array::scalar(*fraction);
  }
  if (const auto* truth = item.as<bool>()) {
    return Array::scalar(*truth);
  }
  if (item.array() == nullptr) {
    throw DataError("a list must hold only strings, only numbers, or only arrays");
  }
  return *item.array();
}

bool is_string(const Item& item) { return item.as<Item::String>() != nullptr; }

Field list_field(const std::string& name, const Item::List& list) {
  if (list.empty() || !std::ranges::all_of(list, is_string)) {
    std::vector<Array> rows = rows_of(list);
    return have_one_type(rows) ? array_field(name, stack(rows))
                               : Field(name, std::move(rows), Kind::array);
  }
  return strings_field(name, list_of(list, key_text), list[0].as<Item::String>()->is_text);
}

Field plain_field(const std::string& name, const Item& item) {
  if (const auto* string = item.as<Item::String>()) {
    return {name, string->contents, string->is_text ? Kind::text : Kind::bytes};
  }
  if (const auto* list = item.as<Item::List>()) {
    return list_field(name, *list);
  }
  const Array array = to_array(item);
  const bool is_label = name == "label" && is_whole_number(item);
  return array_field(name, is_label ? converted<std::int64_t>(array) : array);
}

class Naming {
 public:
  Naming(const Item& record, std::vector<std::string> fields) : names_(std::move(fields)) {
    if (record.as<Item::Map>() != nullptr) {
      refuse_fields(names_);
      names_ = {""};
    } else if (names_.empty()) {
      names_ = usual_names(components_of(record));
    } else if (names_.size() != components_of(record).size() ||
               std::set(names_.begin(), names_.end()).size() < names_.size()) {
      throw UsageError("expected a different name in 'fields' for each of the ",
                       components_of(record).size(), " components of a record, got ",
                       quoted_list(names_));
    }
    for (const auto& [name, item] : values_of(record)) {
      if (is_image_file(*item)) {
        image_files_.insert(name);
      }
    }
  }

  std::size_t image_file_count() const { return image_files_.size(); }

  /// An empty list does not tell what it is of. Returns whether any has never been seen filled.
  bool learn_lists(const Item& record) {
    bool has_unknown = false;
    for (const auto& [name, item] : values_of(record)) {
      const auto* list = item->as<Item::List>();
      if (list != nullptr && !list->empty() && !empty_lists_.contains(name)) {
        const auto* string = list->front().as<Item::String>();
        empty_lists_.emplace(name, string == nullptr ? list_field(name, {})
                                                     : strings_field(name, {}, string->is_text));
      }
      has_unknown |= list != nullptr && !empty_lists_.contains(name);
    }
    return has_unknown;
  }

  Sample apply(const Item& record) const {
    Sample sample;
    for (const auto& value : values_of(record)) {
      const std::string& name = value.first;
      const std::optional<std::string_view> file = file_in(*value.second);
      if (sample.find(name) != nullptr) {
        throw DataError("two values are named '", name, "'");
      }
      sample.set(with_place("field '" + name + "'", [&] {
        const auto* list = value.second->as<Item::List>();
        if (list != nullptr && list->empty() && empty_lists_.contains(name)) {
          return empty_lists_.at(name);
        }
        return file && image_files_.contains(name) ? image_field(name, *file)
                                                   : plain_field(name, *value.second);
      }));
    }
    return sample;
  }

 private:
  Values values_of(const Item& record) const {
    const std::span<const Item> components = components_of(record);
    if (components.size() != names_.size()) {
      throw DataError("the record has ", components.size(),
                      " components, but the first records have ", names_.size());
    }
    Values values;
    for (std::size_t at = 0; at < names_.size(); ++at) {
      flatten(names_[at], components[at], values);
    }
    return values;
  }

  std::vector<std::string> names_;
  /// The fields that hold image files, in every record, so that a damaged one is reported.
  std::set<std::string> image_files_;
  std::map<std::string, Field> empty_lists_;
};

Naming probe(const Records& records, const ParseRecord& parse,
             const std::vector<std::string>& fields) {
  std::optional<Naming> best;
  std::exception_ptr first_error;
  for (std::int64_t index = 0; index < std::min(records.size(), probed_records); ++index) {
    try {
      const Naming naming =
          with_place(records.place(index), [&] { return Naming(parse(records, index), fields); });
      if (!best || naming.image_file_count() > best->image_file_count()) {
        best = naming;
      }
    } catch (const Error&) {
      first_error = first_error ? first_error : std::current_exception();
    }
  }
  if (!best) {
    std::rethrow_exception(first_error);
  }
  for (std::int64_t index = 0; index < std::min(records.size(), probed_for_lists); ++index) {
    try {
      if (!best->learn_lists(parse(records, index))) {
        break;
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is reported when it is read.
    }
  }
  return *best;
}

}  // namespace

std::shared_ptr<const Source> read_items(Records records, const ParseRecord& parse,
                                         const std::vector<std::string>& fields) {
  if (records.extents.empty()) {
    throw DataError(records.files.path(0).string(), ": there are no records in this database");
  }
  const auto decode = [parse, naming = probe(records, parse, fields)](const Records& all,
                                                                      std::int64_t index) {
    return naming.apply(parse(all, index));
  };
  return std::make_shared<RecordSource>(std::move(records), decode);
}

}  // namespace stoker
