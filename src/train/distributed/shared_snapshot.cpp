#include "train/distributed/shared_snapshot.h"

#include <utility>

#include "group/exchange.h"
#include "train/checkpoint/state_json.h"

namespace stoker {
namespace {

void send_state(Group& group, const RankState& state, int receiver) {
  group.send(to_bytes({state, {{"optimizer", state.optimizer_state}}}), receiver);
}

RankState receive_state(Group& group, int sender) {
  Parcel parcel = to_parcel(group.receive(sender).bytes);
  RankState state = parcel.json;
  state.optimizer_state = std::move(parcel.arrays["optimizer"]);
  return state;
}

Parcel to_parcel(const std::optional<Snapshot>& snapshot) {
  if (!snapshot) {
    return {};
  }
  Parcel parcel{*snapshot,
                {{"weights", snapshot->weights},
                 {"optimizer", snapshot->optimizer_state},
                 {"average", snapshot->average}}};
  parcel.json["has_other_slices"] = snapshot->has_other_slices;
  if (snapshot->final_log_mark) {
    parcel.json["final_log_mark"] = *snapshot->final_log_mark;
  }
  return parcel;
}

Snapshot to_snapshot(Parcel parcel) {
  Snapshot snapshot = parcel.json;
  snapshot.weights = std::move(parcel.arrays["weights"]);
  snapshot.optimizer_state = std::move(parcel.arrays["optimizer"]);
  snapshot.average = std::move(parcel.arrays["average"]);
  snapshot.has_other_slices = parcel.json.at("has_other_slices");
  if (parcel.json.contains("final_log_mark")) {
    snapshot.final_log_mark = parcel.json["final_log_mark"].get<std::uint64_t>();
  }
  return snapshot;
}

void put_in_place(RankState own, Snapshot& snapshot) {
  for (const std::string& name : own.shared_names) {
    own.optimizer_state[name] = snapshot.optimizer_state.at(name);
  }
  snapshot.optimizer_state = std::move(own.optimizer_state);
  snapshot.callback_states = std::move(own.callback_states);
  snapshot.loop = std::move(own.loop);
}

}  // namespace

std::vector<RankState> gather_ranks(Group& group, RankState own) {
  std::vector<RankState> others;
  if (group.size() == 1) {
    return others;
  }
  const Digests digests = digests_of(own.optimizer_state);
  const Digests first = broadcast_parcel(group, {digests}).json;
  if (group.rank() == 0) {
    for (int rank = 1; rank < group.size(); ++rank) {
      others.push_back(receive_state(group, rank));
    }
    return others;
  }
  for (const auto& [name, digest] : digests) {
    if (first.contains(name) && first.at(name) == digest) {
      own.optimizer_state.erase(name);
      own.shared_names.push_back(name);
    }
  }
  send_state(group, own, 0);
  return others;
}

std::optional<Snapshot> share_snapshot(Group& group, std::optional<Snapshot> snapshot) {
  if (group.size() == 1) {
    return snapshot;
  }
  Parcel parcel = broadcast_parcel(group, to_parcel(snapshot));
  if (group.rank() == 0) {
    for (int rank = 1; snapshot && rank <= std::ssize(snapshot->other_ranks); ++rank) {
      send_state(group, snapshot->other_ranks[rank - 1], rank);
    }
    return snapshot;
  }
  if (parcel.json.empty()) {
    return std::nullopt;
  }
  Snapshot own = to_snapshot(std::move(parcel));
  if (own.other_ranks.empty()) {
    own.loop.recent = own.loop.this_epoch = {};  // They count once, on rank 0.
  } else {
    put_in_place(receive_state(group, 0), own);
  }
  return own;
}

}  // namespace stoker
