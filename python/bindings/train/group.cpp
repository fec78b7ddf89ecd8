#include "train/group.h"

#include "convert/arrays.h"
#include "convert/choices.h"
#include "parts.h"

namespace stoker::python {
namespace {

class PythonGroup final : public Group {
 public:
  explicit PythonGroup(nb::handle group)
      : group_(group),
        rank_(nb::cast<int>(group.attr("rank"))),
        size_(nb::cast<int>(group.attr("size"))) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(const Array& array) override { start_all_reduce(array)(); }
  std::function<void()> start_all_reduce(const Array& array) override {
    const WithGil gil;
    const Array flat = array.view({array.dtype(), {array.shape().element_count()}});
    return [wait = share(group_.call_method("start_all_reduce", to_numpy(flat)))] {
      const WithGil again;
      call(shared_object(wait));
    };
  }
  void broadcast(const Array& array, int root) override {
    const WithGil gil;
    group_.call_method("broadcast", to_numpy(array.view(byte_type(array.bytes().size()))), root);
  }
  void send(const Array& bytes, int receiver) override {
    const WithGil gil;
    group_.call_method("send", to_numpy(bytes), receiver);
  }
  Message receive(std::optional<int> sender) override {
    const WithGil gil;
    const nb::object message = group_.call_method("receive", sender);
    return {nb::cast<int>(message[0]), view_of(message[1])};
  }

 private:
  WeakObject group_;
  int rank_;
  int size_;
};

}  // namespace

std::shared_ptr<Group> to_group(nb::handle group) {
  return nb::cast<int>(group.attr("size")) == 1 ? alone() : std::make_shared<PythonGroup>(group);
}

Combiner to_combiner(nb::handle combine) {
  if (nb::isinstance<nb::str>(combine)) {
    return choose<Combiner>("combine", from_str(combine),
                            {{"mean", combine_mean}, {"delta", combine_delta}});
  }
  return [function = WeakObject(combine)](const Pushed& parameter) {
    const WithGil gil;
    return view_of(call(helper("call_combiner"), function.get(), to_str(parameter.name),
                        parameter.worker, parameter.workers, to_numpy(parameter.current),
                        to_numpy(parameter.pushed), to_numpy(parameter.pulled)))
        .copy();
  };
}

}  // namespace stoker::python
