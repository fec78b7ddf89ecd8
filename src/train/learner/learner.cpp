#include "stoker/train/learner.h"

#include <algorithm>
#include <iomanip>

#include "base/encoding/text.h"
#include "base/values/elements.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

[[noreturn]] void throw_lacking(const char* method) {
  throw UsageError("this Learner must define ", method);
}

}  // namespace

StepOutput StepOutput::of(double mean) {
  return {[mean] { return Array::scalar(mean); }};
}

double StepOutput::number() const {
  const Array value = fetch();
  return (value.dtype() == DType::float64 ? value : converted<double>(value)).item<double>();
}

StepOutputs Learner::update(const Batch& /*batch*/) { throw_lacking("update"); }

void Learner::set_trainable(const std::vector<std::string>& /*names*/, bool /*trainable*/) {
  throw_lacking("set_trainable");
}

void Learner::scale_gradients(double /*factor*/, const std::vector<std::string>& /*names*/) {
  throw_lacking("scale_gradients");
}

void Learner::clip_gradient_values(double /*limit*/) { throw_lacking("clip_gradient_values"); }

StepOutput Learner::clip_gradient_norm(double /*limit*/) { throw_lacking("clip_gradient_norm"); }

void Learner::reduce_gradients(Group& /*group*/) { throw_lacking("reduce_gradients"); }

void Learner::set_mode(const std::string& /*name*/, bool /*training*/) {
  throw_lacking("set_mode");
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overrides keep it.
void Learner::after_each_backward(Group& /*group*/, std::function<void()> /*action*/) {
  throw_lacking("after_each_backward, or on several ranks train with sync LocalSteps(1)");
}

void Learner::update_average(double /*decay*/) { throw_lacking("update_average"); }

std::vector<Layer> Learner::layers(const Batch* /*batch*/) {
  std::map<std::string, Layer> by_name;
  for (const auto& [name, array] : weights()) {
    const std::size_t dot = name.rfind('.');
    const std::string owner = dot == std::string::npos ? "" : name.substr(0, dot);
    by_name[owner].name = owner;
    by_name[owner].weights[name.substr(dot + 1)] = array;
  }
  std::vector<Layer> all;
  all.reserve(by_name.size());
  for (auto& [name, layer] : by_name) {
    all.push_back(std::move(layer));
  }
  return all;
}

std::string parameter_table(const Learner& learner) {
  const std::vector<ParameterInfo> parameters = learner.parameters();
  int width = 0;
  for (const ParameterInfo& parameter : parameters) {
    width = std::max(width, static_cast<int>(parameter.names.at(0).size()));
  }
  std::string table;
  std::int64_t total = 0;
  std::int64_t trainable = 0;
  for (const ParameterInfo& parameter : parameters) {
    const std::int64_t size = parameter.shape.element_count();
    const std::vector<std::string> tied(parameter.names.begin() + 1, parameter.names.end());
    table += concat(std::left, std::setw(width + 2), parameter.names[0], std::setw(22),
                    concat(parameter.shape), std::right, std::setw(13), format_count(size),
                    parameter.trainable ? "" : "  frozen",
                    tied.empty() ? "" : "  tied to " + join(tied, ", "), "\n");
    total += size;
    trainable += parameter.trainable ? size : 0;
  }
  return concat(table, format_count(total), " parameters, ",
                trainable == total ? "all" : format_count(trainable), " trainable");
}

}  // namespace stoker
