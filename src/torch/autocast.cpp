#include "autocast.h"

#include <ATen/autocast_mode.h>

namespace stoker {
namespace {

/// Lasts for one node of a backward pass, on whichever thread runs that.
struct WithoutAutocast : at::ObserverContext {
  c10::impl::ExcludeDispatchKeyGuard guard{c10::autocast_dispatch_keyset};
};

std::unique_ptr<at::ObserverContext> leave_autocast(const at::RecordFunction& /*node*/) {
  return std::make_unique<WithoutAutocast>();
}

}  // namespace

Autocast::Autocast(at::DeviceType device, Precision precision, bool spares_backward)
    : device_(device), is_used_(precision != Precision::full) {
  if (!is_used_) {
    return;
  }
  was_enabled_ = at::autocast::is_autocast_enabled(device);
  old_type_ = at::autocast::get_autocast_dtype(device);
  was_caching_ = at::autocast::is_autocast_cache_enabled();
  // Its cache of cast weights would outlast an optimizer's step within a user's update.
  set(true, precision == Precision::float16 ? at::kHalf : at::kBFloat16, /*caches=*/false);
  if (spares_backward) {
    at_backward_ = at::addThreadLocalCallback(
        at::RecordFunctionCallback(leave_autocast).scopes({at::RecordScope::BACKWARD_FUNCTION}));
  }
}

Autocast::~Autocast() {
  if (at_backward_) {
    at::removeCallback(*at_backward_);
  }
  if (is_used_) {
    set(was_enabled_, old_type_, was_caching_);
  }
}

void Autocast::set(bool enabled, at::ScalarType type, bool caches) const {
  at::autocast::set_autocast_enabled(device_, enabled);
  at::autocast::set_autocast_dtype(device_, type);
  at::autocast::set_autocast_cache_enabled(caches);
}

}  // namespace stoker
