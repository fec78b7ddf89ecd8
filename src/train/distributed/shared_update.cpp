#include "train/distributed/shared_update.h"

#include <algorithm>
#include <bit>

#include "base/lists.h"
#include "group/exchange.h"
#include "stoker/base/error.h"
#include "train/checkpoint/run_state.h"

namespace stoker {
namespace {

constexpr const char* other_way = "; otherwise choose sync LocalSteps(1), which averages weights";

}  // namespace

SharedUpdate::SharedUpdate(const LearnerRoles& roles, Group& group) : roles_(roles), group_(group) {
  roles_.own_update->after_each_backward(group_,
                                         [this] { average_gradients(/*has_passed=*/true); });
}

SharedUpdate::~SharedUpdate() {
  try {
    roles_.own_update->after_each_backward(group_, {});
  } catch (...) {  // NOLINT(bugprone-empty-catch): the run is over, and its own error matters more.
  }
}

void SharedUpdate::begin(std::int64_t samples) {
  samples_ = gather_number(group_, static_cast<double>(samples));
  roles_.learner.discard();
}

// Gradients from earlier passes are the same on all ranks already, and so are their own mean.
bool SharedUpdate::average_gradients(bool has_passed) {
  const auto passes = std::ranges::count(gather_number(group_, has_passed ? 1 : 0), 1);
  if (passes == 0) {
    return false;
  }
  if (passes + std::ranges::count(samples_, 0) != group_.size()) {
    throw UsageError("the update must call backward equally often on all ranks, but only ", passes,
                     " of ", group_.size(), " have called it again", other_way);
  }
  roles_.scaling->scale_gradients(samples_[group_.rank()] / sum_of(samples_), {});
  roles_.distributed->reduce_gradients(group_);
  return true;
}

void SharedUpdate::end() {
  while (average_gradients(/*has_passed=*/false)) {
    roles_.learner.discard();
  }
  catch_up();
  if (std::has_single_bit(++updates_)) {  // Soon at first, and then too seldom to cost anything.
    compare_parameters();
  }
}

// A rank without samples has not stepped its optimizers, so it takes the result from another.
void SharedUpdate::catch_up() {
  const auto root = std::ranges::find_if(samples_, [](double count) { return count > 0; });
  if (root == samples_.end() || std::ranges::count(samples_, 0) == 0) {
    return;
  }
  const auto sender = static_cast<int>(root - samples_.begin());
  if (group_.rank() == sender) {
    const Array bytes = to_bytes({roles_.tuning.hyperparameters(),
                                  {{"weights", roles_.learner.weights()},
                                   {"optimizer", roles_.optimizer.optimizer_state()}}});
    for (int rank = 0; rank < group_.size(); ++rank) {
      if (samples_[rank] == 0) {
        group_.send(bytes, rank);
      }
    }
  } else if (samples_[group_.rank()] == 0) {
    Parcel parcel = to_parcel(group_.receive(sender).bytes);
    roles_.learner.load_weights(parcel.arrays["weights"]);
    roles_.optimizer.load_optimizer_state(parcel.arrays["optimizer"]);
    roles_.set_hyperparameters(parcel.json);
  }
}

void SharedUpdate::compare_parameters() {
  const Digests own =
      digests_of_parameters(roles_.inspection.parameters(), roles_.learner.weights());
  const std::vector<Json> ranks = gather_json(group_, own);
  for (const Json& other : ranks) {
    for (const auto& [name, digest] : own) {
      if (other.at(name) != ranks[0].at(name)) {
        throw UsageError("the update has made '", name, "' differ between the ranks. It must get ",
                         "its gradients from backward, and use them alike on all", other_way);
      }
    }
  }
}

}  // namespace stoker
