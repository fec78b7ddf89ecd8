#include "group/weight_server.h"

#include <cmath>
#include <utility>

#include "base/numbers.h"

namespace stoker {
namespace {

/// An infinity that the server has too is meant, as in an attention mask.
bool is_sound(const Array& array, const Array& current) {
  bool is_all_sound = true;
  with_numbers(array, [&](const auto& number) {
    for (std::int64_t at = 0, end = array.shape().element_count(); at < end && is_all_sound; ++at) {
      is_all_sound = std::isfinite(number(at)) || number(at) == number_at(current, at);
    }
  });
  return is_all_sound;
}

void check_like(const Array& current, const Array& array, const std::string& subject) {
  if (array.type() != current.type()) {
    throw TrainingError("expected ", subject, " to be ", current.type(), ", got ", array.type());
  }
  if (is_floating(array.dtype()) && !is_sound(array, current)) {
    throw TrainingError(subject, " is not finite");
  }
}

}  // namespace

WeightServer::WeightServer(Weights weights, std::set<std::string> buffers, int workers,
                           Combiner combine)
    : weights_(std::move(weights)),
      buffers_(std::move(buffers)),
      combine_(std::move(combine)),
      loans_(workers) {}

std::int64_t WeightServer::pull(int worker) {
  return loans_.at(worker).emplace(Loan{++tickets_, weights_}).ticket;
}

void WeightServer::push(int worker, std::int64_t ticket, const Weights& pushed) {
  with_place(concat("the push of worker ", worker, " is refused"), [&] {
    std::optional<Loan>& loan = loans_.at(worker);
    if (!loan || loan->ticket != ticket) {
      throw TrainingError("it is repeated, or answers no pull");
    }
    check(pushed);
    Weights next = weights_;
    for (const auto& [name, array] : pushed) {
      next[name] = !is_floating(array.dtype())
                       ? array.copy()
                       : narrowed(combined({name, worker, static_cast<int>(loans_.size()),
                                            widened(weights_.at(name)), widened(array),
                                            widened(loan->weights.at(name))}),
                                  array.dtype());
    }
    weights_ = std::move(next);
    loan.reset();
  });
}

void WeightServer::check(const Weights& pushed) const {
  for (const auto& [name, array] : pushed) {
    if (!weights_.contains(name)) {
      throw TrainingError("the model has no weight '", name, "'");
    }
    check_like(weights_.at(name), array, "'" + name + "'");
  }
  for (const auto& [name, array] : weights_) {
    if (!pushed.empty() && !pushed.contains(name)) {
      throw TrainingError("it lacks '", name, "'");
    }
  }
}

Array WeightServer::combined(const Pushed& parameter) const {
  Array result = buffers_.contains(parameter.name) ? combine_mean(parameter) : combine_(parameter);
  check_like(parameter.current, result, "the combined '" + parameter.name + "'");
  return result;
}

}  // namespace stoker
