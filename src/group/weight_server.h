#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "group/mixing.h"
#include "stoker/group/sync.h"

namespace stoker {

/// A parameter server's weights, and what it knows of each worker. It sends nothing itself.
class WeightServer {
 public:
  /// The weights named in `buffers` take the mean, whatever `combine` is.
  WeightServer(Weights weights, std::set<std::string> buffers, int workers, Combiner combine);

  /// They are replaced and never changed, so they can be kept.
  const Weights& weights() const { return weights_; }
  void replace(Weights weights) { weights_ = std::move(weights); }

  /// Notes that the worker takes `weights()`. Returns the ticket that its push must bear.
  std::int64_t pull(int worker);
  /// Uses up the ticket, and unless they are empty combines the weights with the server's. Throws
  /// TrainingError, and changes nothing, for a push that is repeated, misshapen or not finite.
  void push(int worker, std::int64_t ticket, const Weights& pushed);

 private:
  struct Loan {
    std::int64_t ticket;
    Weights weights;
  };

  void check(const Weights& pushed) const;
  Array combined(const Pushed& parameter) const;

  Weights weights_;
  std::set<std::string> buffers_;
  Combiner combine_;
  std::vector<std::optional<Loan>> loans_;
  std::int64_t tickets_ = 0;
};

}  // namespace stoker
