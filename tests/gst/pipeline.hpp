// Runs pipelines as an application would: `appsrc name=in` feeds them, and `appsink name=out` ends
// them.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <span>

#include "gst/core/meta.hpp"
#include "tests/support/backend.hpp"

namespace cudatensor::test {

using gst::Ref;
using Buffer = Ref<GstBuffer>;

class Pipeline {
 public:
  /// Sets `backend` on each element that has one, unless it is empty.
  Pipeline(const std::string& description, const std::string& backend);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  GstElement* get() const { return pipeline_.get(); }
  GstElement* element(const char* name) const;
  Ref<GstPad> pad(const char* element_name, const char* pad_name) const;
  void set(const char* element_name, const char* property, const std::string& value) const;

  Pipeline& play();
  void stop();

  void push(const std::string& caps, const Buffer& buffer, const char* source = "in") const;
  void tag_orientation(const char* orientation, const char* source = "in") const;
  void end(const char* source = "in") const;

  // Each of these throws Error on a bus error, or if nothing happens for a long time.

  /// Null at the end of the stream.
  Buffer pull();
  std::vector<Buffer> pull_all();
  void wait_for_end();

  /// Throws only if nothing happens for a long time.
  void wait_for_end_or_error();

  /// The text of the first message of this type, an error or a warning, once there is one.
  std::string wait_for(GstMessageType type);

  std::vector<Ref<GstMessage>> messages(GstMessageType type);

  /// The text of each error so far from an element of ours. Upstream's add one for the flow.
  std::vector<std::string> own_errors();

  /// Of the buffer that was pulled last.
  std::string caps() const { return caps_; }

 private:
  void wait_until(const std::function<bool()>& is_done, bool expects_error = false);

  Ref<GstElement> pipeline_;
  std::string caps_;
  std::mutex mutex_;
  std::vector<Ref<GstMessage>> messages_;
};

class ElementTest : public BackendTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// `elements` between an appsrc and an appsink, playing.
  std::unique_ptr<Pipeline> start(const std::string& elements) const;

  /// What comes out of `elements` for one buffer.
  Buffer convert(const std::string& elements, const std::string& caps, const Buffer& buffer) const;

  /// The bus error that one buffer leads to, in `elements` or as they start. Expects no second.
  std::string error_of(const std::string& elements, const std::string& caps,
                       const Buffer& buffer) const;

  /// In a folder that is removed after the test.
  std::string temporary(const std::string& name) const { return folder_ / name; }

 private:
  std::filesystem::path folder_;
};

#define SKIP_WITHOUT_ELEMENT(name) \
  if (!Ref(gst_element_factory_find(name))) GTEST_SKIP() << "GStreamer has no " << (name) << " here"

std::string video_caps(const std::string& format, int width, int height,
                       const std::string& more = "");
std::string tensor_caps(const std::string& type, const std::string& dims);

template <class T>
Buffer buffer_of(const std::vector<T>& items) {
  return Buffer(gst_buffer_new_memdup(items.data(), items.size() * sizeof(T)));
}

/// A frame in which each pixel has these components, given at 16 bits: Y,U,V or R,G,B.
Buffer flat_frame_16(const std::string& caps, std::array<int, 3> components);

/// The same, given at 8 bits.
Buffer flat_frame(const std::string& caps, std::array<int, 3> components);

Buffer noise_frame(const std::string& caps, unsigned seed = 1);

/// Sets the PTS, in milliseconds.
Buffer at(int milliseconds, Buffer buffer);

/// The payload, mapped as any application would.
template <class T>
std::vector<T> items_of(const Buffer& buffer) {
  std::vector<T> items(gst_buffer_get_size(buffer.get()) / sizeof(T));
  const size_t bytes = items.size() * sizeof(T);
  require(gst_buffer_extract(buffer.get(), 0, items.data(), bytes) == bytes,
          "cannot map the buffer");
  return items;
}

const gst::SharedTensor& attached(const Buffer& buffer, const std::string& name);

/// An attached tensor's items, of any type.
std::vector<double> values_of(const Buffer& buffer, const std::string& name);

/// The slots of a buffer's payload.
std::vector<gst::Slot> slots_of(const Buffer& buffer, const Pipeline& from);

std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& bytes);
std::vector<nlohmann::json> read_json_lines(const std::string& path);

}  // namespace cudatensor::test
