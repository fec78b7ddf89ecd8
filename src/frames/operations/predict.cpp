#include <algorithm>
#include <utility>

#include "data/rows.h"
#include "frames/blocks/outputs.h"
#include "frames/blocks/samples.h"
#include "frames/blocks/stacking.h"
#include "frames/operations/mapped_frame.h"
#include "stoker/image/codec.h"

namespace stoker::frames {
namespace {

/// Enough for the usual crops.
constexpr std::int64_t trial_side = 512;

class BlockRows final : public Source {
 public:
  BlockRows(std::vector<Sample> cells, Kinds kinds)
      : cells_(std::move(cells)), kinds_(std::move(kinds)) {}

  std::int64_t size() const override { return std::ssize(cells_); }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    return as_sample(cells_.at(index), kinds_);
  }

 private:
  std::vector<Sample> cells_;
  Kinds kinds_;
};

bool is_picture(Kind kind) { return kind == Kind::image || kind == Kind::mask; }

/// A sample's place in its block means nothing to the user.
void remove_place(std::runtime_error& error, std::size_t index) {
  const std::string place = concat("sample ", index, ": ");
  if (const std::string message = error.what(); message.starts_with(place)) {
    error = std::runtime_error(message.substr(place.size()));
  }
}

/// Runs the operations for one block while the model works on the one before.
class Preparer {
 public:
  Preparer(std::shared_ptr<Blocks> blocks, BlockFunction model, PredictOptions options)
      : blocks_(std::move(blocks)), model_(std::move(model)), options_(std::move(options)) {}

  std::optional<Computed> next() {
    if (!std::exchange(has_begun_, true)) {
      begin_next();
    }
    if (!block_) {
      return std::nullopt;
    }
    Computed computed{std::move(*block_)};
    const std::vector<Sample> samples = await_samples(computed.block);
    begin_next();
    if (!samples.empty()) {
      computed.result = blocks_->at_rows(computed.block.first_row, computed.block.rows,
                                         [&] { return run_model(samples); });
    }
    return computed;
  }

  Batch trial() const {
    Sample cells = sample_at(blocks_->inputs().made_up(1, 1), 0);
    const Array pixels({DType::uint8, {trial_side, trial_side, 1}});
    std::ranges::fill(pixels.bytes(), 1);
    for (Field& cell : cells.fields()) {
      if (cell.kind != Kind::array && is_picture(kind_of(cell.name, options_.kinds))) {
        cell = Field(cell.name, image::encode_png(pixels), Kind::bytes);
      }
    }
    return run_model(std::vector(trial_rows, start({cells}).next().value_or(Sample())));
  }

 private:
  Reader start(std::vector<Sample> cells) const {
    const auto depth = static_cast<int>(cells.size());
    return DataFlow(std::make_shared<BlockRows>(std::move(cells), options_.kinds))
        .map(options_.operations)
        .prefetch({.threads = options_.threads, .depth = depth})
        .read({.end_epoch = 1});
  }

  void begin_next() {
    reader_.reset();
    rows_.clear();
    block_ = blocks_->next();
    if (block_ && !block_->runs.empty()) {
      std::vector<Sample> cells;
      blocks_->for_each_row(*block_, [&](std::int64_t row, Sample sample) {
        rows_.push_back(row);
        cells.push_back(std::move(sample));
      });
      reader_ = std::make_unique<Reader>(start(std::move(cells)));
    }
  }

  std::vector<Sample> await_samples(Block& block) {
    std::vector<Sample> samples;
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      std::optional<Sample> sample;
      try {
        sample = reader_->next();
      } catch (Error& error) {
        remove_place(error, index);
        if (options_.error_column.empty() || !is_bad_input(error)) {
          error.add_place(blocks_->source().place_of(block.first_row + rows_[index]));
          throw;
        }
        block.leave_out(rows_[index]);
        block.causes[rows_[index]] = error.what();
        continue;
      }
      if (!sample) {
        throw UsageError("an operation has dropped a row, which predict cannot leave out");
      }
      samples.push_back(std::move(*sample));
    }
    return samples;
  }

  Batch run_model(const std::vector<Sample>& samples) const {
    Batch result =
        model_(with_place("after the operations", [&] { return stacked_rows(samples); }));
    result.set_count(count_rows(result, std::ssize(samples)));
    return result;
  }

  std::shared_ptr<Blocks> blocks_;
  BlockFunction model_;
  PredictOptions options_;
  bool has_begun_ = false;
  /// The block that is being prepared, and the rows of it that the reader gives.
  std::optional<Block> block_;
  std::vector<std::int64_t> rows_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace

Frame predict(Frame frame, const Inputs& inputs, BlockFunction model,
              const PredictOptions& options) {
  for (const OperationPointer& operation : options.operations) {
    if (operation->random_stages() > 0) {
      throw UsageError(operation->describe(), " is random, so its results would depend on the ",
                       "frame's batches");
    }
  }
  const bool prepares = !options.operations.empty() || !options.kinds.empty();
  const auto blocks = std::make_shared<Blocks>(
      std::move(frame), inputs,
      BlockOptions{options.batch_size, options.nulls, prepares, !options.error_column.empty()});
  check_kinds(options.kinds, blocks->inputs());
  const auto copying = [model = std::move(model)](const Batch& batch) {
    return model(batch).copy();
  };
  Computation computation = by_blocks(blocks, copying, /*trim=*/false);
  if (prepares) {
    const auto preparer = std::make_shared<Preparer>(blocks, copying, options);
    computation = {[preparer] { return preparer->next(); },
                   [preparer] { return preparer->trial(); }};
  }
  computation.error_column = options.error_column;
  return mapped_frame(blocks, std::move(computation),
                      {.outputs = options.outputs, .keep = options.keep, .nulls = options.nulls});
}

}  // namespace stoker::frames
