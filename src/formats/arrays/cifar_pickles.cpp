#include "formats/arrays/cifar_pickles.h"

#include "base/encoding/unicode.h"
#include "base/lists.h"
#include "base/values/elements.h"
#include "formats/files/media.h"
#include "formats/records/item_fields.h"
#include "io/nameless_file.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// The value of the first of these keys that the pickled dict has.
const Item& pickled_entry(const Item& dict, std::initializer_list<std::string_view> keys) {
  for (const auto& [name, item] : flat_values(dict)) {
    if (contains(keys, name)) {
      return *item;
    }
  }
  throw DataError("expected a pickled dict with the key '", *keys.begin(), "', as CIFAR has");
}

Array pickled_labels(const Item& batch, std::string_view key, std::int64_t count) {
  const Array labels = array_of_item(pickled_entry(batch, {key}));
  if (labels.shape() != Shape{count} || is_floating(labels.dtype())) {
    throw DataError("expected ", count, " whole numbers in '", key, "', got ", labels.type());
  }
  return converted<std::int64_t>(labels);
}

std::unique_ptr<File> binary_batch_of(const Item& batch) {
  constexpr std::int64_t row_size = std::int64_t{3} * 32 * 32;
  const Array pixels = array_of_item(pickled_entry(batch, {"data"}));
  if (pixels.dtype() != DType::uint8 || pixels.shape().rank() != 2 ||
      pixels.shape()[1] != row_size) {
    throw DataError("expected 'data' to be uint8 rows of ", row_size, ", got ", pixels.type());
  }
  const std::int64_t count = pixels.shape()[0];
  const bool has_two = contains(flat_values(batch), "fine_labels", &NamedItems::value_type::first);
  std::vector<Array> labels = {pickled_labels(batch, has_two ? "coarse_labels" : "labels", count)};
  if (has_two) {
    labels.push_back(pickled_labels(batch, "fine_labels", count));
  }
  std::vector<std::uint8_t> records;
  for (std::int64_t row = 0; row < count; ++row) {
    for (const Array& column : labels) {
      // One that a byte cannot hold stays out of range, and is reported with its record.
      const auto label = static_cast<std::uint64_t>(column.values<std::int64_t>()[row]);
      records.push_back(std::min<std::uint64_t>(label, UINT8_MAX));
    }
    append_all(records, pixels.row(row).bytes());
  }
  std::unique_ptr<File> file = create_nameless_file(records.size());
  file->write(records);
  return file;
}

}  // namespace

std::unique_ptr<File> unpickle_cifar_batch(const fs::path& path) {
  return with_place(path.string(),
                    [&] { return binary_batch_of(deserialize(read_sample_file(path).bytes())); });
}

std::vector<std::string> read_pickled_cifar_names(const fs::path& path) {
  return with_place(path.string(), [&] {
    const Item meta = deserialize(read_sample_file(path).bytes());
    const auto* names = pickled_entry(meta, {"label_names", "fine_label_names"}).as<Item::List>();
    return list_of(names == nullptr ? Item::List() : *names, [](const Item& name) {
      const auto* string = name.as<Item::String>();
      if (string == nullptr || !is_utf8(string->contents)) {
        throw DataError("expected the names of its classes to be text");
      }
      return string->contents;
    });
  });
}

}  // namespace stoker
