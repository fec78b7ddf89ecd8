#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stoker/report/history.h"

/// Forms of a confusion matrix that stay small when there are many classes.
namespace stoker::reporting {

struct ConfusionCell {
  std::int64_t actual;
  std::int64_t predicted;
  std::int64_t count;
};

/// The cells off the diagonal that are not 0, largest first, up to `limit` of them.
std::vector<ConfusionCell> commonest_errors(const Confusion& confusion, std::size_t limit);

/// RGB. A cell is the darker, the more of its row it holds.
Array confusion_picture(const Confusion& confusion);

/// A plain table of the commonest errors.
std::string confusion_text(const Confusion& confusion);

}  // namespace stoker::reporting
