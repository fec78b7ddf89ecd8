#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "foreign/call.h"
#include "stoker/data/data_flow.h"

namespace stoker::foreign {

struct Function {
  std::shared_ptr<const Runner> runner;
  std::int64_t number = 0;
  /// Stands for it in descriptions, so it must not tell where the function runs.
  std::string name;
  /// Whether it takes a generator, and so counts as a random stage.
  bool takes_random = false;
};

/// `ordinal` tells it from the flow's other foreign operations, wherever those run.
OperationPointer make_operation(Function function, std::int64_t ordinal);

/// For `DataFlow::filter`. The function returns one field, "keep".
OperationPointer make_predicate(Function function, std::int64_t ordinal);

std::shared_ptr<const Collator> make_collator(Function function);

struct Items {
  std::int64_t size = 0;
  std::vector<std::string> classes = {};
  /// Whether reading one has no effects and always gives the same, so that some can be hashed.
  bool is_plain = false;
  /// A hash of what an object in one holds, whether it was read here or by a worker. Plain items
  /// need it.
  std::function<std::string(const Object&)> fingerprint_of = {};
  /// For items that are not plain: a hash of what is known of their data without reading them.
  std::string known_hash = {};
};

/// A flow whose samples come from calling `function` with an index.
DataFlow from_items(Function function, Items items);

}  // namespace stoker::foreign
