#pragma once

#include <functional>

#include "base/encoding/json.h"
#include "stoker/group/group.h"
#include "stoker/report/history.h"

/// A history on its way to another process. It goes in pieces, since as JSON it is far larger.
namespace stoker {

void for_each_piece(const History& history, const std::function<void(Json piece)>& take);
void add_piece(History& history, const Json& piece);

/// Replaces each other rank's by rank 0's. All must call it.
void share_history(Group& group, History& history);

}  // namespace stoker
