// Ownership of GStreamer's and GLib's objects.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace cudatensor::gst {

/// One counted reference to a GstObject or a GstMiniObject, or null.
template <class T>
class Ref {
 public:
  Ref() = default;

  /// Takes over the caller's reference.
  explicit Ref(T* owned) : object_(owned) {}

  /// Takes a reference of its own.
  static Ref share(T* borrowed) {
    if (borrowed == nullptr) return {};
    if constexpr (kIsMini) {
      gst_mini_object_ref(GST_MINI_OBJECT_CAST(borrowed));
    } else {
      gst_object_ref(borrowed);
    }
    return Ref(borrowed);
  }

  Ref(const Ref& other) : Ref(share(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  ~Ref() {
    if (object_ == nullptr) return;
    if constexpr (kIsMini) {
      gst_mini_object_unref(GST_MINI_OBJECT_CAST(object_));
    } else {
      gst_object_unref(object_);
    }
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

  /// For a call that takes the reference over.
  T* release() { return std::exchange(object_, nullptr); }

 private:
  template <class... Types>
  static constexpr bool kIsOneOf = (std::is_same_v<T, Types> || ...);
  static constexpr bool kIsMini = kIsOneOf<GstBuffer, GstCaps, GstContext, GstEvent, GstMemory,
                                           GstMessage, GstQuery, GstSample, GstTagList, GstUri>;

  T* object_ = nullptr;
};

/// Takes over a new element, pad or other object whose reference is floating.
template <class T>
Ref<T> take_floating(T* object) {
  return Ref(static_cast<T*>(gst_object_ref_sink(object)));
}

/// Frees a string that GLib allocated. Null gives an empty one.
inline std::string take_string(gchar* text) {
  const std::unique_ptr<gchar, decltype(&g_free)> owned(text, g_free);
  return text != nullptr ? text : "";
}

inline std::string to_string(const GstCaps* caps) { return take_string(gst_caps_to_string(caps)); }

}  // namespace cudatensor::gst
