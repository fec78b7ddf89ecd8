#include "train/distributed/shared_history.h"

#include <utility>

#include "group/exchange.h"

namespace stoker {
namespace {

constexpr std::size_t records_in_piece = 1024;

}  // namespace

void for_each_piece(const History& history, const std::function<void(Json piece)>& take) {
  Json piece = Json::array();
  for (const LogRecord& record : history.records) {
    piece.push_back(Json::array({record.step, record.epoch, record.seconds, record.values}));
    if (piece.size() == records_in_piece) {
      take(std::exchange(piece, Json::array()));
    }
  }
  if (!piece.empty()) {
    take(std::move(piece));
  }
}

void add_piece(History& history, const Json& piece) {
  for (const Json& record : piece) {
    history.records.push_back({record.at(0), record.at(1), record.at(2), record.at(3)});
  }
}

void share_history(Group& group, History& history) {
  if (group.size() == 1) {
    return;
  }
  if (group.rank() == 0) {
    for_each_piece(history, [&](Json piece) { broadcast_parcel(group, {std::move(piece)}); });
    broadcast_parcel(group, {});  // An empty piece marks the end.
    return;
  }
  history.records.clear();
  for (Parcel piece; !(piece = broadcast_parcel(group, {})).json.empty();) {
    add_piece(history, piece.json);
  }
}

}  // namespace stoker
