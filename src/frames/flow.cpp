// A frame's rows as the samples of a DataFlow.
#include <atomic>
#include <utility>

#include "base/encoding/checksum.h"
#include "base/lists.h"
#include "base/threads/host.h"
#include "base/values/elements.h"
#include "frames/blocks/samples.h"
#include "frames/operations/keys.h"

namespace stoker::frames {
namespace {

class RowReader {
 public:
  RowReader(Frame frame, const FlowOptions& options)
      : frame_(std::move(frame)),
        inputs_(source(), options.fields.value_or(all_columns(source()))),
        kinds_(options.kinds),
        keys_(source(), options.key) {
    check_kinds(kinds_, inputs_);
  }

  const ChunkStream& source() const { return frame_.chunks(); }

  std::string place_of(const Chunk& chunk, std::int64_t row, std::int64_t number) const {
    return keys_.schema().empty() ? source().place_of(number)
                                  : "the row with " + keys_.describe(chunk, row);
  }
  std::optional<BoundInputs::Fault> fault_in(const Chunk& chunk, std::int64_t row) const {
    return inputs_.fault_in(chunk, row);
  }
  Sample cells(const Chunk& chunk, std::int64_t row) const { return inputs_.row(chunk, row); }

  /// Of a row without a fault.
  Sample read(const Chunk& chunk, std::int64_t row) const {
    Sample sample = cells(chunk, row);
    auto input = inputs_.all().begin();
    for (Field& field : sample.fields()) {
      auto* array = std::get_if<Array>(&field.value);
      if ((input++)->reader.is_vector()) {
        *array = converted<float>(*array);  // As models are.
      } else if (array != nullptr && is_narrow_integer(*array)) {
        *array = converted<std::int64_t>(*array);  // As labels are.
      }
    }
    return as_sample(std::move(sample), kinds_);
  }

 private:
  static bool is_narrow_integer(const Array& array) {
    return array.shape().rank() == 0 && !is_floating(array.dtype()) &&
           array.dtype() != DType::boolean && size_of(array.dtype()) < sizeof(std::int64_t);
  }

  Frame frame_;
  BoundInputs inputs_;
  Kinds kinds_;
  Keys keys_;
};

class FrameSource final : public Source {
 public:
  FrameSource(Frame frame, const FlowOptions& options)
      : reader_(std::move(frame), options),
        classes_(options.classes),
        chunks_(read_all(reader_.source())) {
    for (const Chunk& chunk : chunks_) {
      starts_.push_back(starts_.back() + chunk.rows);
    }
  }

  std::int64_t size() const override { return starts_.back(); }
  std::vector<std::string> classes() const override { return classes_; }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    const auto [chunk, row] = locate(index);
    if (const auto fault = reader_.fault_in(*chunk, row)) {
      throw DataError(fault->cause);
    }
    return reader_.read(*chunk, row);
  }

  std::string place(std::int64_t index) const override {
    const auto [chunk, row] = locate(index);
    return reader_.place_of(*chunk, row, index);
  }

  std::string fingerprint() const override {
    Hasher hasher;
    for (const std::string& name : classes_) {
      hasher.add(name);
    }
    for (const Chunk& chunk : chunks_) {
      for (std::int64_t row = 0; row < chunk.rows; ++row) {
        check_interrupt();
        hasher.add(reader_.fault_in(chunk, row) ? Sample() : reader_.cells(chunk, row));
      }
    }
    return hasher.hex();
  }

  /// The files that paths name may change, and kinds are not in the fingerprint.
  std::string stamp() const override { return {}; }

 private:
  std::pair<const Chunk*, std::int64_t> locate(std::int64_t index) const {
    const std::size_t chunk = part_at(starts_, index);
    return {&chunks_.at(chunk), index - starts_[chunk]};
  }

  RowReader reader_;
  std::vector<std::string> classes_;
  std::vector<Chunk> chunks_;
  std::vector<std::int64_t> starts_ = {0};
};

class RowPass {
 public:
  explicit RowPass(std::shared_ptr<const RowReader> reader) : reader_(std::move(reader)) {}

  std::optional<Sample> operator()() {
    while (row_ == chunk_.rows) {
      chunk_ = {};
      row_ = 0;
      std::optional<Chunk> next = reader_->source().next();
      if (!next) {
        return std::nullopt;
      }
      chunk_ = std::move(*next);
    }
    if (const auto fault = reader_->fault_in(chunk_, row_)) {
      throw DataError(fault->cause, " in ", reader_->place_of(chunk_, row_, number_));
    }
    ++number_;
    return reader_->read(chunk_, row_++);
  }

 private:
  std::shared_ptr<const RowReader> reader_;
  Chunk chunk_;
  std::int64_t row_ = 0;
  std::int64_t number_ = 0;
};

}  // namespace

DataFlow to_flow(Frame frame, const FlowOptions& options) {
  return DataFlow(std::make_shared<FrameSource>(std::move(frame), options));
}

DataFlow to_stream(Frame frame, const FlowOptions& options) {
  const auto open = [reader = std::make_shared<const RowReader>(std::move(frame), options),
                     is_used = std::make_shared<std::atomic<bool>>()](std::int64_t /*epoch*/,
                                                                      Random /*random*/) -> Pass {
    if (is_used->exchange(true)) {
      throw UsageError("an Arrow stream can be read only once; pack it, or read it into a table");
    }
    return RowPass(reader);
  };
  return from_iterable(open, {.classes = options.classes});
}

}  // namespace stoker::frames
