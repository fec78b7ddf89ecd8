#include "predict/batcher.h"

#include <algorithm>
#include <thread>

#include "base/threads/host.h"
#include "data/chain.h"
#include "data/executor/batch_builder.h"
#include "data/rows.h"
#include "predict/request_queue.h"
#include "predict/results.h"
#include "stoker/base/error.h"

namespace stoker {

/// Shared with the model's thread, which may outlast the Batcher.
class Batcher::Server {
 public:
  Server(ModelFunction model, Deliver deliver, const PredictorOptions& options)
      : queue(options),
        model_(std::move(model)),
        deliver_(std::move(deliver)),
        chain_(options.operations),
        leases_(start_all(options.operations)) {}

  void submit(const Sample& sample, std::shared_ptr<void> ticket) {
    queue.check_open();
    Request request{std::move(ticket), {}};
    try {
      request.sample = prepared(sample);
    } catch (const std::exception&) {
      deliver_({{request.ticket, {}, std::current_exception()}});
      return;
    }
    // The model's own thread would wait for itself.
    queue.put(std::move(request), !is_own_thread());
  }

  void serve() {
    try {
      for (auto requests = queue.take(); !requests.empty(); requests = queue.take()) {
        answer(requests);
      }
    } catch (const Interrupted&) {
      queue.close();  // The host is exiting.
    }
  }

  bool is_own_thread() const { return std::this_thread::get_id() == thread_id; }

  RequestQueue queue;
  std::atomic<std::int64_t> batches = 0;
  std::thread thread;
  std::thread::id thread_id;
  std::shared_future<void> finished;
  std::once_flag joined;

 private:
  Sample prepared(const Sample& given) {
    Sample sample = given.copy();
    sample.set_count(1);
    chain_.apply(sample, Context({.position = prepared_++}), 0);
    if (sample.is_dropped() || sample.fields().empty()) {
      throw DataError(sample.is_dropped() ? "an operation dropped the request"
                                          : "the request has no fields");
    }
    sample.decode();
    return sample;
  }

  Batch stacked(std::span<const Request> requests) {
    BatchBuilder builder(std::ssize(requests), pool_, [](std::int64_t) { return "a request"; });
    for (std::int64_t row = 0; row < std::ssize(requests); ++row) {
      builder.add(requests[row].sample, row);
    }
    return builder.finish();
  }

  void answer(std::span<const Request> requests) {
    std::optional<Batch> result;
    std::exception_ptr error;
    std::vector<Answer> answers;
    try {
      const Batch batch = stacked(requests);
      ++batches;
      result = model_(batch);
      settle_result(*result, batch.count());
      for (const Request& request : requests) {
        // A copy, so that a result that is kept does not hold on to its whole batch.
        answers.push_back({request.ticket, sample_at(*result, std::ssize(answers)).copy()});
      }
    } catch (const Interrupted&) {
      throw;
    } catch (...) {
      error = std::current_exception();
    }
    // A result of the wrong form is no request's fault, and single ones might hide the mistake.
    if (error && !result && requests.size() > 1) {
      answer(requests.first(requests.size() / 2));
      answer(requests.subspan(requests.size() / 2));
      return;
    }
    for (const Request& request : requests.subspan(answers.size())) {
      answers.push_back({request.ticket, {}, error});
    }
    deliver_(std::move(answers));
  }

  ModelFunction model_;
  Deliver deliver_;
  Chain chain_;
  std::shared_ptr<void> leases_;
  BufferPool pool_{2};
  std::atomic<std::int64_t> prepared_ = 0;
};

Batcher::Batcher(ModelFunction model, Deliver deliver, const PredictorOptions& options) {
  if (!model) {
    throw UsageError("Predictor: the model is null");
  }
  if (std::ranges::count(options.operations, nullptr) > 0) {
    throw UsageError("Predictor: an operation is null");
  }
  server_ = std::make_shared<Server>(std::move(model), std::move(deliver), options);
  std::promise<void> finished;
  server_->finished = finished.get_future();
  server_->thread = std::thread([server = server_, finished = std::move(finished)]() mutable {
    server->serve();
    finished.set_value();
  });
  server_->thread_id = server_->thread.get_id();
}

Batcher::~Batcher() {
  if (mark_.is_inherited()) {
    return;  // The parent's thread keeps the server, which is thus never destroyed here.
  }
  server_->queue.close();
  if (server_->is_own_thread()) {
    std::call_once(server_->joined, [&] { server_->thread.detach(); });
    return;
  }
  Host::current().wind_up(
      [server = server_] { std::call_once(server->joined, [&] { server->thread.join(); }); });
}

void Batcher::submit(const Sample& sample, std::shared_ptr<void> ticket) {
  check_process();
  server_->submit(sample, std::move(ticket));
}

void Batcher::close() {
  if (mark_.is_inherited()) {
    return;
  }
  server_->queue.close();
  if (server_->is_own_thread()) {
    return;
  }
  const std::shared_future<void> finished = server_->finished;
  while (finished.wait_for(poll_interval) != std::future_status::ready) {
    check_interrupt();
  }
  std::call_once(server_->joined, [&] { server_->thread.join(); });
}

PredictorStats Batcher::stats() const {
  check_process();
  PredictorStats stats = server_->queue.stats();
  stats.batches = server_->batches;
  return stats;
}

void Batcher::check_process() const {
  if (mark_.is_inherited()) {
    throw UsageError("a predictor cannot be used after a fork; create it in the child process");
  }
}

}  // namespace stoker
