#include "gst/elements/sources/urisrc/ring.hpp"

#include <cmath>

#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

bool is_key(const AVPacket& packet) { return (packet.flags & AV_PKT_FLAG_KEY) != 0; }

// With what it takes to hold one, or tiny packets would have no bound.
size_t bytes_of(const AVPacket& packet) { return packet.size + size_t{512}; }

}  // namespace

class Ring::Tail final : public Reel {
 public:
  Tail(std::shared_ptr<Ring> ring, std::shared_ptr<Packets> packets)
      : ring_(std::move(ring)), packets_(std::move(packets)) {}

  av::Owned<AVPacket> next() override {
    require(ring_->coding_->parameters != nullptr,
            "its camera sends no H.264, H.265 or other stream that an MP4 can hold");
    const std::lock_guard lock(ring_->mutex_);
    if (!packets_->list.empty()) return av::own(av_packet_clone(packets_->pop().get()));
    require(!packets_->has_overflowed, "the disk is too slow, and has fallen ", kMostBytes >> 20,
            " MiB behind the camera");
    return nullptr;
  }

  bool has_ended() override {
    const std::lock_guard lock(ring_->mutex_);
    return ring_->has_ended_ && packets_->list.empty();
  }

  std::optional<int64_t> present() override {
    const std::lock_guard lock(ring_->mutex_);
    return ring_->present_;
  }

  void describe(AVStream& stream) const override {
    avcodec_parameters_copy(stream.codecpar, ring_->coding_->parameters.get());
  }

 private:
  const std::shared_ptr<Ring> ring_;
  const std::shared_ptr<Packets> packets_;
};

void Ring::Packets::push(std::shared_ptr<const AVPacket> packet) {
  bytes += bytes_of(*packet);
  list.push_back(std::move(packet));
}

std::shared_ptr<const AVPacket> Ring::Packets::pop() {
  std::shared_ptr<const AVPacket> packet = std::move(list.front());
  list.pop_front();
  bytes -= bytes_of(*packet);
  return packet;
}

void Ring::keep(std::optional<double> seconds) {
  // For a frame's way from here to the recorder.
  constexpr double kMargin = 3;
  const std::lock_guard lock(mutex_);
  span_ = seconds ? std::optional(std::llround(1e9 * (*seconds + kMargin))) : std::nullopt;
  if (span_) return;
  kept_ = {};
  key_times_.clear();
}

void Ring::add(const AVPacket& packet, int64_t present) {
  const std::lock_guard lock(mutex_);
  present_ = present;
  std::erase_if(tails_, [](const auto& tail) { return tail.expired(); });
  if (!span_ && tails_.empty()) return;
  const std::shared_ptr<const AVPacket> own = av::own(av_packet_clone(&packet));
  for (const auto& weak : tails_) {
    const std::shared_ptr<Packets> tail = weak.lock();
    if (tail) tail->has_overflowed |= tail->bytes > 2 * kMostBytes;
    if (tail && !tail->has_overflowed) tail->push(own);
  }
  if (!span_ || (kept_.list.empty() && !is_key(packet))) return;
  kept_.push(own);
  if (is_key(packet)) key_times_.push_back(packet.pts);
  while (kept_.bytes > kMostBytes || (key_times_.size() > 1 && key_times_[1] <= present - *span_)) {
    do kept_.pop();
    while (!kept_.list.empty() && !is_key(*kept_.list.front()));
    key_times_.pop_front();
  }
}

void Ring::end() {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
}

std::unique_ptr<Reel> Ring::from(int64_t time) {
  const auto tail = std::make_shared<Packets>();
  const std::lock_guard lock(mutex_);
  for (const auto& packet : kept_.list) {
    if (is_key(*packet) && packet->pts <= time) *tail = {};
    tail->push(packet);
  }
  tails_.push_back(tail);
  return std::make_unique<Tail>(shared_from_this(), tail);
}

}  // namespace cudatensor::gst
