#include "train/distributed/parameter_server.h"

#include <algorithm>
#include <utility>

#include "base/numbers.h"
#include "stoker/train/schedules.h"
#include "train/checkpoint/state_json.h"

namespace stoker {
namespace {

std::set<std::string> buffers_of(const roles::Inspection& inspection, const Weights& weights) {
  const std::vector<ParameterInfo> parameters = inspection.parameters();
  std::set<std::string> names;
  for (const auto& [name, array] : parameters.empty() ? Weights() : weights) {
    names.insert(name);
  }
  for (const ParameterInfo& parameter : parameters) {
    for (const std::string& name : parameter.names) {
      names.erase(name);
    }
  }
  return names;
}

Json values_of(const TrainerState& trainer) {
  Json variables = Json::object();
  for (const Variable* variable : trainer.callbacks.all<Variable>()) {
    variables[variable->value_name()] = variable->value();
  }
  return {{"hyperparameters", trainer.roles.tuning.hyperparameters()}, {"variables", variables}};
}

}  // namespace

Server::Server(TrainerState& trainer, const Team& team)
    : trainer_(trainer), team_(team), statuses_(team.workers(), Status::idle) {}

// Not before the first step, since a resume and the callbacks may set the weights.
void Server::start() {
  Weights weights = copy_of(trainer_.learner.weights());
  std::set<std::string> buffers = buffers_of(trainer_.roles.inspection, weights);
  weights_.emplace(std::move(weights), std::move(buffers), team_.workers(),
                   team_.server()->combine);
  LoopState fresh = state_;
  fresh.recent = fresh.this_epoch = {};
  trainer_.workers.resize(team_.workers(), {fresh});
}

bool Server::is_step_done() {
  for (int worker = 0; worker < team_.workers(); ++worker) {
    if (!has_ended_epoch(worker) && state_of(worker).step <= state_.step) {
      return false;
    }
  }
  return true;
}

bool Server::compute(Stepper& stepper) {
  if (!weights_) {
    start();
  }
  WeightServer& weights = weights_.value();
  if (!is_step_done()) {
    weights.replace(copy_of(trainer_.learner.weights()));  // A callback may have changed them.
    do {
      for (int worker = 0; worker < team_.workers(); ++worker) {
        lease(weights, worker);
      }
      take_push(weights);
    } while (!is_step_done());
    trainer_.learner.load_weights(weights.weights());
  }
  state_.seconds = state_.times.total();
  for (int worker = 0; worker < team_.workers(); ++worker) {
    if (!has_ended_epoch(worker) || state_of(worker).step > state_.step + 1) {
      return false;
    }
  }
  if (state_.this_epoch.entries.empty() && state_.step_in_epoch == 0 && samples_ == 0) {
    throw_no_batch(stepper.flow(), state_.epoch);
  }
  for (RankState& worker : trainer_.workers) {  // Those with less data have fallen behind.
    worker.loop.step = state_.step + 1;
  }
  state_.position = {state_of(0).position.epoch, 0};
  return true;
}

std::int64_t Server::conclude(Stepper& /*stepper*/) { return std::exchange(samples_, 0); }

void Server::lease(WeightServer& weights, int worker) {
  const ParameterServer& options = *team_.server();
  LoopState& state = state_of(worker);
  const std::int64_t limit = trainer_.progress.steps;
  const std::int64_t steps =
      limit > 0 ? std::min(options.every_steps, limit - state.step) : options.every_steps;
  const std::int64_t pushes_ahead = divide_up(state.step - state_.step, options.every_steps);
  if (statuses_[worker] != Status::idle || has_ended_epoch(worker) || steps <= 0 ||
      pushes_ahead > options.max_staleness) {
    return;
  }
  state.next_batch_size = state_.batch_size;
  const Json terms = {{"ticket", weights.pull(worker)},
                      {"steps", steps},
                      {"loop", state},
                      {"values", values_of(trainer_)}};
  team_.all().send(to_bytes({terms, {{"weights", weights.weights()}}}), worker + 1);
  statuses_[worker] = Status::busy;
}

void Server::take_push(WeightServer& weights) {
  // Only a wait for one rank ends when that dies, and the others come to wait for it in time.
  const auto first_busy = std::ranges::find(statuses_, Status::busy) - statuses_.begin();
  const Group::Message message = team_.all().receive(
      std::ranges::count(statuses_, Status::busy) == 1 ? std::optional<int>(first_busy + 1)
                                                       : std::nullopt);
  const int worker = message.sender - 1;
  Parcel push = to_parcel(message.bytes);
  if (push.json.contains("failure")) {
    statuses_[worker] = Status::gone;
    throw_failure(push.json.at("failure"), message.sender);
  }
  statuses_[worker] = Status::idle;
  weights.push(worker, push.json.at("ticket"), push.arrays["weights"]);
  LoopState pushed = push.json.at("loop");
  const Tally outputs = std::exchange(pushed.recent, {});
  state_.recent.add(outputs);
  state_.this_epoch.add(outputs);
  state_.skipped_steps += pushed.skipped_steps - state_of(worker).skipped_steps;
  state_of(worker) = std::move(pushed);
  samples_ += push.json.at("samples").get<std::int64_t>();
  is_asked_to_stop_ |= push.json.at("asks_to_stop").get<bool>();
}

void Server::dismiss() {
  const Progress& progress = trainer_.progress;
  say_farewell(
      {{{"loop", state_},
        {"place", {progress.epoch, progress.step_in_epoch, progress.epoch_done}},
        {"values", values_of(trainer_)}},
       {{"weights", trainer_.learner.weights()}, {"average", trainer_.roles.averaging.average()}}});
}

void Server::dismiss(const std::exception_ptr& failure) noexcept {
  try {
    say_farewell({{{"failure", describe_failure(failure)}}});
  } catch (...) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report.
  }
}

void Server::say_farewell(const Parcel& farewell) {
  const Array bytes = to_bytes(farewell);
  for (int worker = 0; worker < team_.workers(); ++worker) {
    const Status status = std::exchange(statuses_[worker], Status::gone);
    const bool has_failed =
        status == Status::busy &&
        to_parcel(team_.all().receive(worker + 1).bytes).json.contains("failure");
    if (status != Status::gone && !has_failed) {
      team_.all().send(bytes, worker + 1);
    }
  }
}

}  // namespace stoker
