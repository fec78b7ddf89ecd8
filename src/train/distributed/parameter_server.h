#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "group/exchange.h"
#include "group/weight_server.h"
#include "train/distributed/synchronizer.h"

/// The server hands an idle worker a lease: the weights, the values that callbacks have set, the
/// worker's own state and a number of steps. The worker answers with a push: its weights and state.
/// So the server has all that a checkpoint needs. In the end it sends each a farewell instead.
namespace stoker {

/// A step of the run is done once every worker has pushed that step, or has no more in the epoch.
class Server final : public Synchronizer {
 public:
  Server(TrainerState& trainer, const Team& team);

  bool compute(Stepper& stepper) override;
  std::int64_t conclude(Stepper& stepper) override;
  bool is_asked_to_stop() const override { return is_asked_to_stop_; }

  /// One of these must end it. Steps that are under way are dropped, so that the weights stay those
  /// that were validated and saved.
  void dismiss();
  void dismiss(const std::exception_ptr& failure) noexcept;

 private:
  enum class Status : std::uint8_t { idle, busy, gone };

  void start();
  LoopState& state_of(int worker) { return trainer_.workers.at(worker).loop; }
  bool has_ended_epoch(int worker) { return state_of(worker).epoch > state_.epoch; }
  bool is_step_done();
  void lease(WeightServer& weights, int worker);
  void take_push(WeightServer& weights);
  void say_farewell(const Parcel& farewell);

  TrainerState& trainer_;
  LoopState& state_ = trainer_.loop;
  const Team& team_;
  std::vector<Status> statuses_;
  std::optional<WeightServer> weights_;
  std::int64_t samples_ = 0;
  bool is_asked_to_stop_ = false;
};

/// A worker's whole `fit`. It ends with the server's weights and progress.
void work_for_server(TrainerState& trainer, const Team& team);

}  // namespace stoker
