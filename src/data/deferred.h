#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "base/values/picture.h"

namespace stoker {

/// An image file that is not even read until it is asked for. See Source::glance.
class Deferred final : public Picture {
 public:
  explicit Deferred(std::function<std::shared_ptr<const Encoded>()> read, Kind kind = Kind::image)
      : Picture(kind), read_(std::move(read)) {}

  Array decode() const override { return value().decode(); }
  Array decode_as_mask(const Encoded* image, bool orient) const override {
    return dynamic_cast<const Picture&>(value()).decode_as_mask(image, orient);
  }
  Shape shape() const override { return value().shape(); }
  std::span<const std::uint8_t> bytes() const override { return value().bytes(); }
  std::span<const std::uint8_t> held() const override { return held_by(value()); }

  /// Reads it, the first time.
  const std::shared_ptr<const Encoded>& file() const {
    const std::lock_guard lock(mutex_);
    return value_ ? value_ : value_ = read_();
  }

 private:
  const Encoded& value() const { return *file(); }

  std::function<std::shared_ptr<const Encoded>()> read_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Encoded> value_;
};

}  // namespace stoker
