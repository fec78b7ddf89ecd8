#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "base/threads/fork.h"
#include "stoker/predict/predictor.h"

namespace stoker {

struct Answer {
  std::shared_ptr<void> ticket;
  /// The result, unless there is an error.
  Sample result = {};
  std::exception_ptr error = {};
};

/// A Predictor without its futures, which differ from one language to the next.
class Batcher {
 public:
  /// Gets a batch's answers at once, so that a host takes its lock once. It is called with no lock
  /// held, on the model's thread or in `submit`, and may use or destroy the Batcher.
  using Deliver = std::function<void(std::vector<Answer>)>;

  Batcher(ModelFunction model, Deliver deliver, const PredictorOptions& options);
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  ~Batcher();

  /// Unless it throws, there will be exactly one answer with this ticket.
  void submit(const Sample& sample, std::shared_ptr<void> ticket);
  /// On the model's own thread it cannot wait, and does not.
  void close();
  PredictorStats stats() const;

 private:
  class Server;

  void check_process() const;

  std::shared_ptr<Server> server_;
  ProcessMark mark_;
};

}  // namespace stoker
