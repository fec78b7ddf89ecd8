#include "formats/records/naming.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/encoding/text.h"
#include "base/values/elements.h"
#include "formats/records/foreign_fields.h"
#include "formats/records/item_fields.h"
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

Field plain_field(const std::string& name, const Item& item) {
  if (const auto* string = item.as<Item::String>()) {
    return {name, string->contents, string->is_text ? Kind::text : Kind::bytes};
  }
  if (const auto* list = item.as<Item::List>()) {
    return list_field(name, *list);
  }
  const Array array = array_of_item(item);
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
  NamedItems values_of(const Item& record) const {
    const std::span<const Item> components = components_of(record);
    if (components.size() != names_.size()) {
      throw DataError("the record has ", components.size(),
                      " components, but the first records have ", names_.size());
    }
    NamedItems values;
    for (std::size_t at = 0; at < names_.size(); ++at) {
      flatten_item(names_[at], components[at], values);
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
