#include <functional>
#include <utility>

#include "base/encoding/checksum.h"
#include "base/threads/host.h"
#include "base/values/sample_maker.h"
#include "stoker/base/error.h"
#include "stoker/data/data_flow.h"

namespace stoker {
namespace {

class MemorySource : public Source {
 public:
  explicit MemorySource(const ItemsOptions& options) : classes_(options.classes) {}

  std::vector<std::string> classes() const override { return classes_; }

  std::string fingerprint() const override {
    Hasher hasher;
    for (const std::string& name : classes_) {
      hasher.add(name);
    }
    for (std::int64_t index = 0; index < size(); ++index) {
      check_interrupt();
      hasher.add(shared(index));
    }
    return hasher.hex();
  }

 private:
  /// The sample, with arrays that point into the source.
  virtual Sample shared(std::int64_t index) const = 0;

  std::vector<std::string> classes_;
};

class SampleList final : public MemorySource {
 public:
  SampleList(std::vector<Sample> samples, const ItemsOptions& options)
      : MemorySource(options), samples_(std::move(samples)) {}
  std::int64_t size() const override { return std::ssize(samples_); }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    return samples_.at(index).copy();
  }

 private:
  Sample shared(std::int64_t index) const override { return samples_.at(index); }

  std::vector<Sample> samples_;
};

std::int64_t length_of(const Field& column) {
  if (const auto* texts = std::get_if<std::vector<std::string>>(&column.value)) {
    return std::ssize(*texts);
  }
  const auto* array = std::get_if<Array>(&column.value);
  if (array == nullptr || array->shape().rank() == 0) {
    throw UsageError("from_items: field '", column.name, "' is a single value, not a column");
  }
  return array->shape()[0];
}

/// Not through a view, whose count of references all threads would share.
Array copy_of_row(const Array& column, std::int64_t index) {
  if (index < 0 || index >= column.shape()[0]) {
    throw UsageError("row ", index, " is out of range for an array of ", column.type());
  }
  const ArrayType type = column.type().row();
  const std::size_t size = type.byte_size();
  return Array::from_bytes(type, column.data() + index * size, size);
}

class Columns final : public MemorySource {
 public:
  Columns(std::vector<Field> columns, const ItemsOptions& options)
      : MemorySource(options),
        columns_(std::move(columns)),
        size_(columns_.empty() ? 0 : length_of(columns_[0])) {
    for (const Field& column : columns_) {
      if (length_of(column) != size_) {
        throw UsageError("from_items: field '", column.name, "' has ", length_of(column),
                         " rows, but '", columns_[0].name, "' has ", size_);
      }
    }
  }

  std::int64_t size() const override { return size_; }
  Affinity affinity() const override { return Affinity::epoch; }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    return sample_at(index, copy_of_row);
  }

 private:
  Sample shared(std::int64_t index) const override {
    return sample_at(index, std::mem_fn(&Array::row));
  }

  template <typename RowOf>
  Sample sample_at(std::int64_t index, const RowOf& row_of) const {
    SampleMaker sample;
    for (const Field& column : columns_) {
      const auto* array = std::get_if<Array>(&column.value);
      sample.add(column.name,
                 array != nullptr ? Field::Value(row_of(*array, index))
                                  : std::get<std::vector<std::string>>(column.value).at(index),
                 column.kind);
    }
    return sample.finish();
  }

  std::vector<Field> columns_;
  std::int64_t size_;
};

}  // namespace

DataFlow from_items(std::vector<Sample> samples, const ItemsOptions& options) {
  return DataFlow(std::make_shared<SampleList>(std::move(samples), options));
}

DataFlow from_items(Batch columns, const ItemsOptions& options) {
  return DataFlow(std::make_shared<Columns>(std::move(columns.fields()), options));
}

}  // namespace stoker
