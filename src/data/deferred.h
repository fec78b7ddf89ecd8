#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "stoker/base/sample.h"

namespace stoker {

/// An encoded value that is not even read until it is asked for. See Source::glance.
class Deferred final : public Encoded {
 public:
  explicit Deferred(std::function<std::shared_ptr<const Encoded>()> read)
      : read_(std::move(read)) {}

  Array decode() const override { return value().decode(); }
  Shape shape() const override { return value().shape(); }
  std::span<const std::uint8_t> bytes() const override { return value().bytes(); }

 private:
  const Encoded& value() const {
    const std::lock_guard lock(mutex_);
    return *(value_ ? value_ : value_ = read_());
  }

  std::function<std::shared_ptr<const Encoded>()> read_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Encoded> value_;
};

}  // namespace stoker
