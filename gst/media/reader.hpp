// Reads a file's frames: a video's as FFmpeg gives them, and a picture's as Pillow does. Times are
// in nanoseconds from the start of the file as a player shows it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "gst/core/engine.hpp"

namespace cudatensor::gst {

/// A file's contents.
class Bytes {
 public:
  Bytes() = default;
  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  virtual ~Bytes() = default;

  /// Fills `to`, unless the file ends first or is a pipe that has less, and returns the count,
  /// which is 0 only at the end. Throws if it cannot be read.
  virtual size_t read(int64_t offset, std::span<uint8_t> to) = 0;

  /// None for a pipe, in which only the latest bytes can be read again.
  virtual std::optional<int64_t> size() const = 0;

  /// Whether the reading is to stop, also that of any other file that this one names.
  virtual bool is_interrupted() const { return false; }
};

struct Decoded {
  Ref<GstBuffer> buffer;  ///< Writable, and with no timestamps yet.
  Ref<GstCaps> caps;
  Orientation orientation;
  int64_t time = 0;
  std::optional<int64_t> duration;

  struct Place {
    int64_t frame;     ///< Among all the file's frames.
    int64_t position;  ///< From the first of them.
  };
  std::optional<Place> sampled;
};

/// All of a file's frames, in the order in which they are shown.
struct FrameIndex {
  struct Entry {
    int64_t time;
    bool is_key;
  };
  std::vector<Entry> frames;
  int64_t end = 0;
  bool is_of_packets = false;  ///< Each frame is a packet of that time, and can be jumped to.
  bool may_skip = false;       ///< And those times can be trusted to tell which are not needed.
};

/// Some of a file's frames.
struct Samples {
  FrameIndex index;
  std::vector<size_t> chosen;  ///< Places in the index, which rise.

  /// The place of the key frame from which a sample is decoded.
  size_t key_of(size_t sample) const {
    size_t key = chosen[sample];
    while (key > 0 && !index.frames[key].is_key) --key;
    return key;
  }
};

/// Where to decode, if not on the CPU.
struct GpuDecoding {
  Engine& engine;
  Ref<GstContext> context;
  GstPad* pad;  ///< For the engine's jobs.
  /// Where the frames go: to the host, into upstream's CUDA memory, or into the engine's outputs.
  enum class Memory { host, cuda, engine } memory;
  int spare_frames = 4;  ///< Beyond what the stream needs. A seek holds some while it looks ahead.
};

class DecoderShelf;

/// The GPU cannot decode this file, which the CPU may.
struct GpuRefusal : Error {
  using Error::Error;
};

class Reader {
 public:
  struct Request {
    std::string path;      ///< Absolute, or a URL. A playlist's parts are found beside it.
    bool animates = true;  ///< Off, an animated picture gives only its first frame.
    /// Asked with the name of upstream's decoder, such as nvh264dec, for a video that a GPU may
    /// take.
    std::function<std::optional<GpuDecoding>(const char* decoder)> find_gpu;
    int threads = 0;                ///< Of a video's decoder on the CPU. 0: one for each core.
    DecoderShelf* shelf = nullptr;  ///< It must outlast the reader.
  };

  /// The kind of file is told from its contents. `bytes` must outlast the reader. Throws with the
  /// file's kind and the cause, and leaves it to the caller to name the file.
  static std::unique_ptr<Reader> open(Bytes& bytes, const Request& request);

  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  /// None at the end. Times always rise.
  virtual std::optional<Decoded> next() = 0;

  /// The next frame will be the one that is on screen at `time`, or else the key frame before it.
  virtual void seek(int64_t time, bool to_key_frame) = 0;

  /// Reads the whole file, and decodes it only if its packets do not tell. Afterwards, a reader
  /// that has given frames needs a seek.
  virtual FrameIndex index() = 0;

  /// As seek(), to a frame of the index that is still to come, whose key frame is at `key_time`.
  virtual void skip_to(int64_t time, int64_t /*key_time*/) { seek(time, false); }

  /// No other frames will be asked for, so those that these do not build on need not be decoded.
  virtual void want_only(const Samples& /*samples*/) {}

  struct Facts {
    bool is_picture = false;
    std::optional<int64_t> duration;
    int64_t pts_offset = 0;   ///< Added to a time, it gives the PTS that GStreamer's demuxers do.
    int64_t origin = 0;       ///< Taken from FFmpeg's time of a packet, it gives ours.
    bool is_damaged = false;  ///< Known by the end: frames are missing or spoilt.
  };
  const Facts& facts() const { return facts_; }

 protected:
  Facts facts_;
};

/// What to say of a file whose facts say so.
inline constexpr const char* kDamaged =
    "it is cut short or damaged, so frames are missing or spoilt";

}  // namespace cudatensor::gst
