#include "train/recorder.h"

#include <cmath>
#include <utility>

#include "stoker/base/error.h"
#include "train/step_policy.h"

namespace stoker {
namespace {

// Bounds memory, and how late a bad loss is noticed, when records are far apart.
constexpr std::size_t max_unread = 256;

}  // namespace

void Recorder::add(std::int64_t step, BatchOutputs batch) {
  std::erase_if(batch.outputs, [](const auto& entry) {
    return entry.second.reduction == Reduction::none || entry.second.shape.rank() > 0;
  });
  queue_.emplace_back(Unread{step, std::move(batch)});
}

void Recorder::close(const Progress& progress, bool with_means) {
  if (with_means || !record_.empty()) {
    record_.step = progress.step;
    record_.epoch = progress.epoch;
    record_.seconds = state_.times.total();
    queue_.emplace_back(Held{std::exchange(record_, {}), with_means});
    ++held_records_;
  }
  if (held_records_ > 0 || queue_.size() >= max_unread) {
    drain(/*waits=*/false);
  }
}

void Recorder::drain(bool waits) {
  for (; !queue_.empty(); queue_.pop_front()) {
    if (const auto* unread = std::get_if<Unread>(&queue_.front())) {
      if (!waits && !unread->batch.is_ready()) {
        return;
      }
      read(*unread);
    } else {
      write(std::move(std::get<Held>(queue_.front())));
    }
  }
}

void Recorder::read(const Unread& unread) {
  for (const auto& [name, output] : unread.batch.outputs) {
    const double value = output.number();
    const double count = unread.batch.count_of(name);
    const bool is_checked = name == "loss" || name == gradient_norm_name ||
                            (checks_all_losses_ && name.find("loss") != std::string::npos);
    if (is_checked && count > 0 && !std::isfinite(value)) {
      throw_not_finite(name, unread.step, value);
    }
    state_.recent.add(name, output.reduction, value, count);
    state_.this_epoch.add(name, output.reduction, value, count);
  }
}

void Recorder::write(Held held) {
  --held_records_;
  if (held.with_means) {
    latest_means_ = std::exchange(state_.recent, {}).results();
    held.record.values.insert(latest_means_.begin(), latest_means_.end());
  }
  hub_.write(std::move(held.record));
}

}  // namespace stoker
