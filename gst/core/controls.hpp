// What the C interface and Python ask of the plugin's objects, and GObject cannot express.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gst/core/ref.hpp"

namespace cudatensor::gst {

/// An interface that an object of ours carries with it.
template <class Interface>
class Control {
 public:
  /// Null if the object has none.
  static Interface* of(gpointer object) {
    return static_cast<Interface*>(g_object_get_qdata(G_OBJECT(object), key()));
  }

 protected:
  ~Control() = default;

  void offer_on(gpointer object) {
    g_object_set_qdata(G_OBJECT(object), key(), static_cast<Interface*>(this));
  }

 private:
  static GQuark key() { return g_quark_from_string(Interface::kName); }
};

/// Properties that are set together, or not at all.
class Settable : public Control<Settable> {
 public:
  static constexpr const char* kName = "cudatensor-settable";

  struct Assignment {
    GParamSpec* spec;
    const GValue* value;
  };

  /// Both throw, naming the property, if the element would not run with these.
  virtual void check(std::span<const Assignment> assignments) const = 0;
  virtual void assign(std::span<const Assignment> assignments) = 0;
};

/// A cudabatch's sources. See gst_cuda_tensor_add_source().
class SourceRoster : public Control<SourceRoster> {
 public:
  static constexpr const char* kName = "cudatensor-sources";

  virtual int add(GstElement* source, const std::string& name, std::optional<int> id) = 0;
  virtual void remove(int id) = 0;

  /// Null unless a single element is that source.
  virtual Ref<GstElement> element_of(int id) const = 0;
};

/// A cudafilesrc's files.
class FileSet : public Control<FileSet> {
 public:
  static constexpr const char* kName = "cudatensor-files";

  /// Those that `location` names now, of all shards. Throws if there are none.
  virtual std::vector<std::string> list() const = 0;

  /// From its next start on, it reads these instead.
  virtual void replace(std::vector<std::string> paths) = 0;

  struct Facts {
    std::optional<int64_t> duration;  ///< In nanoseconds. This and the rate are a video's.
    std::optional<double> rate;
    int width;  ///< Upright, as is the height.
    int height;
    int64_t frames;
  };

  /// Of any file. Throws, naming it, if it cannot be read.
  virtual Facts probe(const std::string& path) const = 0;
};

/// Marks the pad of a live source whose frames must not be dropped, as those that an application
/// pushes.
inline constexpr const char* kPushedSourceKey = "cudatensor-pushed-source";

/// A removed source keeps its id, plus one, under this key, for errors that it had already posted.
inline constexpr const char* kRemovedSourceKey = "cudatensor-removed-source";

/// The details of an error that costs only this source.
inline GstStructure* details_of_source(int source) {
  return gst_structure_new("details", "cudatensor-source", G_TYPE_INT, source, nullptr);
}

}  // namespace cudatensor::gst
