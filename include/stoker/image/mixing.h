#pragma once

#include <cstdint>
#include <string>

#include "stoker/data/operation.h"

/// Operations for after `batch`, on images that have been through ToTensor. Each sample is mixed
/// with the one before it, by one share for the batch that is drawn from Beta(alpha, alpha). The
/// field "label" becomes float32, with a share for each class.
namespace stoker::image {

class BatchMixing : public Operation {
 public:
  void apply(Sample& batch, Context& context) const override;
  std::string describe() const override;
  int random_stages() const override { return 1; }

 protected:
  BatchMixing(bool cuts, std::int64_t num_classes, double alpha);

 private:
  bool cuts_;
  std::int64_t num_classes_;
  double alpha_;
};

/// Blends whole images (Zhang et al. 2018), which must be float32.
class MixUp : public BatchMixing {
 public:
  explicit MixUp(std::int64_t num_classes, double alpha = 1)
      : BatchMixing(/*cuts=*/false, num_classes, alpha) {}
};

/// Pastes a rectangle of the other image (Yun et al. 2019).
class CutMix : public BatchMixing {
 public:
  explicit CutMix(std::int64_t num_classes, double alpha = 1)
      : BatchMixing(/*cuts=*/true, num_classes, alpha) {}
};

}  // namespace stoker::image
