#pragma once

#include <atomic>
#include <deque>

#include "gst/elements/sources/urisrc/watch.hpp"
#include "gst/media/reader.hpp"
#include "tensor/output_file.hpp"

namespace cudatensor::gst {

/// A file's bytes from a source element. They are pulled on the caller's thread, except from a pipe
/// or a URL, whose source pushes them. A download of known size is kept in a temporary file. A read
/// throws Flushing if the source fails or stops.
class SourceBytes final : public Bytes {
 public:
  SourceBytes(GstElement* source, Watch& watch);
  ~SourceBytes() override;

  /// Starts `bin`, which holds the source. False if that fails.
  bool start(GstElement* bin);

  /// Call it before the source is stopped.
  void interrupt();

  size_t read(int64_t offset, std::span<uint8_t> to) override;
  std::optional<int64_t> size() const override {
    return size_ >= 0 ? std::optional(size_.load()) : std::nullopt;
  }
  bool is_interrupted() const override { return is_interrupted_; }

 private:
  size_t pull(int64_t offset, std::span<uint8_t> to);
  size_t take_pushed(int64_t offset, std::span<uint8_t> to);
  size_t read_download(int64_t offset, std::span<uint8_t> to, std::unique_lock<std::mutex>& lock);
  void find_size();
  GstFlowReturn receive(const Ref<GstBuffer>& buffer);

  Watch& watch_;
  const Ref<GstPad> pad_;
  std::atomic<int64_t> size_ = -1;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<uint8_t> pushed_;
  int64_t dropped_ = 0;  // The bytes before those.
  int64_t wanted_ = 0;   // Up to here.
  std::optional<OutputFile> download_;
  int64_t received_ = 0;
  bool has_ended_ = false;
  std::atomic<bool> is_interrupted_ = false;
};

}  // namespace cudatensor::gst
