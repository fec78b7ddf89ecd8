#include "data/labels.h"

#include <map>
#include <set>
#include <utility>

#include "base/encoding/text.h"
#include "base/numbers.h"
#include "base/values/elements.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

using LabelMap = std::map<std::int64_t, std::int64_t>;

LabelMap match_names(const std::vector<std::string>& own, const std::vector<std::string>& wanted) {
  std::map<std::string_view, std::int64_t> wanted_labels;
  for (const std::string& name : wanted) {
    wanted_labels.emplace(name, std::ssize(wanted_labels));
  }
  LabelMap labels;
  std::vector<std::string> unknown;
  for (const std::string& name : own) {
    if (const auto found = wanted_labels.find(name); found != wanted_labels.end()) {
      labels.emplace(&name - own.data(), found->second);
    } else if (name != unused_class(&name - own.data())) {
      unknown.push_back(name);
    }
  }
  if (!unknown.empty()) {
    throw DataError("the data has unknown classes: ", quoted_list(unknown), "; expected ",
                    quoted_list(wanted));
  }
  return labels;
}

/// A bare label counts through the classes, unless that contradicts a class that is named by a
/// number. Folders "0", "1", "10", "2" sort as text, and label 2 then means the folder "2".
LabelMap match_numbers(const std::vector<std::string>& wanted) {
  LabelMap by_place;
  LabelMap by_name;
  bool contradicts = false;
  for (std::int64_t label = 0; label < std::ssize(wanted); ++label) {
    by_place.emplace(label, label);
    if (const std::optional<std::int64_t> number = parse_integer(wanted[label])) {
      by_name.emplace(*number, label);
      contradicts = contradicts || *number != label;
    }
  }
  return contradicts ? by_name : by_place;
}

/// Of a multi-label target, which has a number for each class.
Array moved_shares(const Array& shares, const LabelMap& labels, std::size_t count) {
  std::vector<float> moved(count);
  for (const auto& [from, to] : labels) {
    moved[to] = static_cast<float>(number_at(shares, from));
  }
  return Array::of(moved);
}

}  // namespace

std::string unused_class(std::int64_t number) { return concat("unused ", number); }

void widen_labels(Sample& sample, std::string_view name) {
  for (Field& field : sample.fields()) {
    auto* labels = std::get_if<Array>(&field.value);
    if (field.kind == Kind::array && labels != nullptr && labels->dtype() >= DType::uint8 &&
        labels->dtype() <= DType::int32 && field.name == name) {
      *labels = converted<std::int64_t>(*labels);
    }
  }
}

std::function<void(Sample&)> relabelling(const std::vector<std::string>& own,
                                         const std::vector<std::string>& wanted,
                                         const std::string& field) {
  std::set<std::string_view> seen;
  for (const std::string& name : wanted) {
    if (!seen.insert(name).second) {
      throw UsageError("the class '", name, "' is named twice");
    }
  }
  return
      [=, labels = own.empty() ? match_numbers(wanted) : match_names(own, wanted)](Sample& sample) {
        const bool is_per_object =
            field == "label" && sample.find(field) == nullptr && sample.find("labels") != nullptr;
        const std::string_view name = is_per_object ? std::string_view("labels") : field;
        if (const Array& shares = sample[name]; is_floating(shares.dtype()) && !own.empty() &&
                                                shares.shape() == Shape{std::ssize(own)}) {
          sample.set(name, moved_shares(shares, labels, wanted.size()));
          return;
        }
        widen_labels(sample, name);
        for (std::int64_t& label : sample[name].values<std::int64_t>()) {
          const auto found = labels.find(label);
          if (found == labels.end()) {
            throw DataError("label ", label, " is out of range for the ", wanted.size(),
                            " classes ", quoted_list(wanted));
          }
          label = found->second;
        }
      };
}

}  // namespace stoker
