#pragma once

#include <exception>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/encoding/json.h"
#include "stoker/group/group.h"

/// Richer collectives, made of a Group's few.
namespace stoker {

/// Each rank's number. It takes one all-reduce.
std::vector<double> gather_number(Group& group, double number);
/// The same for several, of which all have equally many. What it returns waits for them, and must
/// be called.
std::function<std::vector<std::vector<double>>()> start_gathering(
    Group& group, const std::vector<double>& numbers);
std::vector<Json> gather_json(Group& group, const Json& json);

/// Anything that ranks tell each other. NaN survives in its JSON, and so does text that is not
/// UTF-8.
struct Parcel {
  Json json = Json::object();
  /// Sets of named arrays.
  std::map<std::string, std::map<std::string, Array>> arrays = {};
};

Array to_bytes(const Parcel& parcel);
/// Its arrays share the memory of `bytes`.
Parcel to_parcel(const Array& bytes);

/// Rank 0's, on every rank.
Parcel broadcast_parcel(Group& group, Parcel parcel);

/// An exception as JSON, and as an Error of the same type again, with the rank for its place.
Json describe_failure(const std::exception_ptr& failure);
[[noreturn]] void throw_failure(const Json& failure, int rank);

/// Runs `action` on each rank. If it throws on any, this throws on all, so that none waits in vain.
void together(Group& group, const std::function<void()>& action);

}  // namespace stoker
