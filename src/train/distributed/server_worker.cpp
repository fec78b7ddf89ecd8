// The workers' side of parameter_server.h.
#include <memory>

#include "stoker/train/schedules.h"
#include "train/checkpoint/state_json.h"
#include "train/distributed/parameter_server.h"
#include "train/loop/stop_signals.h"

namespace stoker {
namespace {

class Worker {
 public:
  Worker(TrainerState& trainer, const Team& team) : trainer_(trainer), team_(team) {}

  void run() {
    while (true) {
      Parcel message = to_parcel(team_.all().receive(0).bytes);
      if (message.json.contains("failure")) {
        throw_failure(message.json.at("failure"), 0);
      }
      if (!message.json.contains("ticket")) {
        take_farewell(message);
        return;
      }
      Array push;
      try {
        push = to_bytes(work(message));
      } catch (const std::exception&) {
        team_.all().send(to_bytes({{{"failure", describe_failure(std::current_exception())}}}), 0);
        throw;
      }
      team_.all().send(push, 0);
    }
  }

 private:
  void take_state(Parcel& message) {
    state_ = message.json.at("loop");
    roles_.learner.load_weights(message.arrays["weights"]);
    const Json& values = message.json.at("values");
    roles_.set_hyperparameters(values.at("hyperparameters"));
    for (Variable* variable : trainer_.callbacks.all<Variable>()) {
      variable->set(values.at("variables").value(variable->value_name(), variable->value()));
    }
  }

  Parcel work(Parcel& lease) {
    take_state(lease);
    if (!stepper_) {
      stepper_ = std::make_unique<Stepper>(trainer_, team_, monitor_);
    }
    const std::int64_t epoch = state_.epoch;
    std::vector<std::pair<std::int64_t, BatchOutputs>> outputs;
    std::int64_t samples = 0;
    for (std::int64_t left = lease.json.at("steps"); left > 0 && state_.epoch == epoch; --left) {
      take_step(*stepper_);
      samples += stepper_->samples();
      for (BatchOutputs& batch : stepper_->policy().take_outputs()) {
        outputs.emplace_back(state_.step, scalars_of(std::move(batch)));
      }
    }
    for (const auto& [step, batch] : outputs) {  // Only now, so that a GPU has run ahead.
      check_losses(batch, step, roles_.own_update != nullptr);
      state_.recent.add(batch);
    }
    return {{{"ticket", lease.json.at("ticket")},
             {"loop", state_},
             {"samples", samples},
             {"asks_to_stop", is_told_to_stop(trainer_.options)}},
            {{"weights", samples > 0 ? roles_.learner.weights() : NamedArrays()}}};
  }

  void take_step(Stepper& stepper) {
    stepper.seed();
    if (state_.step_in_epoch == 0) {
      stepper.start_epoch();
    }
    stepper.fetch_batch();
    stepper.add_batches();
    count_step(state_, stepper.ends_epoch());
    if (stepper.policy().settle()) {
      stepper.policy().apply();
    }
  }

  void take_farewell(Parcel& farewell) {
    take_state(farewell);
    roles_.averaging.load_average(farewell.arrays["average"]);
    Progress& progress = trainer_.progress;
    std::tie(progress.epoch, progress.step_in_epoch, progress.epoch_done) =
        farewell.json.at("place").get<std::tuple<std::int64_t, std::int64_t, bool>>();
    progress.step = state_.step;
    progress.steps_per_epoch = team_.steps_per_epoch(state_.batch_size);
    progress.seconds = state_.seconds;
    progress.finished_early = state_.finished_early;
  }

  TrainerState& trainer_;
  const LearnerRoles& roles_ = trainer_.roles;
  LoopState& state_ = trainer_.loop;
  const Team& team_;
  Monitor monitor_{state_.times};
  std::unique_ptr<Stepper> stepper_;
};

}  // namespace

void work_for_server(TrainerState& trainer, const Team& team) { Worker(trainer, team).run(); }

}  // namespace stoker
