#include "stoker/group/group.h"

#include <algorithm>
#include <cstdlib>

#include "base/encoding/text.h"
#include "group/launcher.h"
#include "stoker/base/error.h"

#pragma weak stoker_new_mpi_group

namespace stoker {
namespace {

constexpr std::int64_t default_timeout_seconds = 1800;

const char* variable(const char* name) {
  return std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Stoker never sets one.
}

class LoneGroup final : public Group {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void all_reduce(const Array& /*array*/) override {}
  void broadcast(const Array& /*array*/, int /*root*/) override {}
  void send(const Array& /*bytes*/, int /*receiver*/) override { refuse(); }
  Message receive(std::optional<int> /*sender*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    throw UsageError("send and receive need another rank, but the group has only one");
  }
};

std::shared_ptr<Group> join_launched() {
  const int ranks = launched_ranks();
  if (ranks == 1) {
    return alone();
  }
  if (&stoker_new_mpi_group == nullptr) {
    throw UsageError("this program was started as one of ", ranks, " ranks, but was built without ",
                     "MPI; link it to stoker::mpi, or to train each by itself give the Trainer ",
                     "the group stoker::alone()");
  }
  return std::shared_ptr<Group>(stoker_new_mpi_group(ranks));
}

}  // namespace

std::function<void()> Group::start_all_reduce(const Array& array) {
  all_reduce(array);
  return [] {};
}

void Group::barrier() { all_reduce(Array::scalar<std::int64_t>(0)); }

int launched_ranks() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* text = variable(name)) {
      return static_cast<int>(std::max<std::int64_t>(parse_integer(text).value_or(1), 1));
    }
  }
  return 1;
}

std::shared_ptr<Group> world() {
  static const std::shared_ptr<Group> group = join_launched();
  return group;
}

std::shared_ptr<Group> alone() {
  static const auto group = std::make_shared<LoneGroup>();
  return group;
}

std::chrono::duration<double> group_timeout() {
  const char* text = variable("STOKER_TIMEOUT");
  const std::int64_t seconds =
      text == nullptr ? default_timeout_seconds : parse_integer(text).value_or(0);
  if (seconds < 1) {
    throw UsageError("STOKER_TIMEOUT must be a whole number of seconds, not '", text, "'");
  }
  return std::chrono::seconds(seconds);
}

}  // namespace stoker
